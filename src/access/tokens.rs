//! Bearer tokens. The server keeps only their hashes, so its files give none away.
//!
//! Each line of the file has a role, `sha256:` and a hash in hexadecimal, and any note after that.

use std::{
    collections::HashMap,
    fs::{self, OpenOptions},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use aws_lc_rs::{
    digest::{SHA256, digest},
    rand::{self, SystemRandom},
};

use super::Role;
use crate::{Error, Result};

const HASH_PREFIX: &str = "sha256:";
/// Lets scanners for leaked secrets recognise a token.
const TOKEN_PREFIX: &str = "costate_";

pub(super) type Hash = [u8; 32];

pub(super) struct Tokens(HashMap<Hash, Role>);

/// Makes a token, and adds its hash to a file with the holder's name as the note.
pub fn issue_token(file: &Path, role: Role, holder: &str) -> Result<String> {
    if holder.contains(char::is_control) {
        return Err(Error::invalid("name", "must be one line of text"));
    }
    let mut options = OpenOptions::new();
    let output = options.append(true).create(true).mode(0o600).open(file);
    let mut output = output.map_err(|error| fault(file, error))?;
    // Any other file, given by mistake, is left as it is.
    Tokens::read(file)?;
    let earlier = fs::read(file).map_err(|error| fault(file, error))?;
    if earlier.contains(&0) {
        return Err(fault(file, "it is in UTF-16: save it as UTF-8 to add to it"));
    }

    let secret: [u8; 32] = rand::generate(&SystemRandom::new()).map_err(Error::internal)?.expose();
    let token = format!("{TOKEN_PREFIX}{}", hex::encode(secret));
    let hash = hex::encode(hash(token.as_bytes()));
    let gap = if earlier.last().is_some_and(|&byte| byte != b'\n') { "\n" } else { "" };
    let line = format!("{gap}{role} {HASH_PREFIX}{hash} {holder}\n");
    let written = output.write_all(line.as_bytes()).and_then(|()| output.sync_all());
    written.map_err(|error| fault(file, error)).map(|()| token)
}

/// The hash of the token in an `authorization` header.
pub(super) fn presented(header: &[u8]) -> Option<Hash> {
    let (scheme, token) = header.split_at_checked("bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"bearer ").then(|| hash(token.trim_ascii()))
}

impl Tokens {
    /// No error quotes the file, in which someone may have pasted a token.
    pub fn read(file: &Path) -> Result<Self> {
        let bytes = fs::read(file).map_err(|error| fault(file, error))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
        let mut roles = HashMap::new();
        for (line, number) in text.split(['\n', '\r']).map(str::trim).zip(1..) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let (hash, role) =
                entry(line).map_err(|why| fault(file, format!("line {number} {why}")))?;
            if roles.insert(hash, role).is_some_and(|earlier| earlier != role) {
                return Err(fault(file, format!("line {number} gives a token a second role")));
            }
        }
        Ok(Self(roles))
    }

    /// Only hashes are compared, so the time that it takes says nothing of any token.
    pub fn role_of(&self, token: &Hash) -> Option<Role> {
        self.0.get(token).copied()
    }
}

fn entry(line: &str) -> Result<(Hash, Role), &'static str> {
    let mut words = line.split_whitespace();
    let role = words.next().and_then(|word| word.parse().ok());
    let role = role.ok_or("must start with `act`, `train` or `admin`, and a space")?;
    let word = words.next().unwrap_or_default().to_ascii_lowercase();
    let hash = word.strip_prefix(HASH_PREFIX).and_then(|hash| hex::FromHex::from_hex(hash).ok());
    let expected =
        "must have `sha256:` and a token's hash after its role, as `costate token` writes";
    Ok((hash.ok_or(expected)?, role))
}

fn hash(token: &[u8]) -> Hash {
    digest(&SHA256, token).as_ref().try_into().expect("SHA-256 has 32 bytes")
}

fn fault(file: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Unsupported(format!("cannot use the token file {}: {cause}", file.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Tokens> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        Tokens::read(file.path())
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let hash = hex::encode(hash(b"secret"));
        let windows =
            format!("\u{feff}# Ours\r\n\r\n  TRAIN\tSHA256:{} Zoë\r\n", hash.to_uppercase());
        let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let (plain, old_mac) = (format!("train sha256:{hash}"), windows.replace('\n', ""));
        for bytes in [plain.as_bytes(), windows.as_bytes(), old_mac.as_bytes(), &utf16] {
            let tokens = read(bytes).unwrap();
            let role = |header: &str| tokens.role_of(&presented(header.as_bytes())?);
            assert_eq!(role("Bearer secret"), Some(Role::Train));
            for wrong in ["Bearer secre", "secret", "Bearer ", &format!("Bearer {hash}")] {
                assert_eq!(role(wrong), None, "{wrong}");
            }
        }
    }

    #[test]
    fn a_token_is_added_only_where_it_can_be_read_back() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for other in [&b"-----BEGIN PRIVATE KEY-----\n"[..], b"\xff\xfe#\0\n\0"] {
            fs::write(&file, other).unwrap();
            assert!(issue_token(file.path(), Role::Act, "plant").is_err());
            assert_eq!(fs::read(&file).unwrap(), other);
        }
        fs::write(&file, "# No end of line").unwrap();
        assert!(issue_token(file.path(), Role::Act, "two\nlines").is_err());
        let token = issue_token(file.path(), Role::Act, "Zoë <zoe@example.org>").unwrap();
        let tokens = Tokens::read(file.path()).unwrap();
        assert_eq!(tokens.role_of(&hash(token.as_bytes())), Some(Role::Act));
    }

    #[test]
    fn a_pasted_token_is_refused_by_its_line_and_not_quoted() {
        for text in ["\nadmin hunter2", "\nhunter2 admin", "\nadmin sha256:hunter2"] {
            let error = read(text.as_bytes()).err().unwrap().to_string();
            assert!(error.contains("line 2") && !error.contains("hunter2"), "{error}");
        }
    }
}
