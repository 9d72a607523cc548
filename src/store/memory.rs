//! The policies that are ready to act, within a budget.
//!
//! Readers see an immutable table, which writers replace whole. So a reader never waits.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use arc_swap::ArcSwap;
use bytesize::ByteSize;

use super::{Loaded, PolicyId, id::Pick};
use crate::{Error, Result, policy::Actor};

pub(super) struct Memory {
    budget: u64,
    table: ArcSwap<Table>,
    /// Ticks whenever a policy is used after another.
    clock: AtomicU64,
    /// Every policy that takes memory, in the table or not. Writers hold this lock.
    residents: Mutex<Vec<Arc<Resident>>>,
}

type Table = HashMap<Arc<str>, Arc<Routes>>;

/// The references to one name that are answered from memory, and the version that each gets.
#[derive(Clone, Default)]
pub(super) struct Routes {
    pub newest: Option<u64>,
    pub labels: BTreeMap<String, u64>,
    pub versions: BTreeMap<u64, Arc<Resident>>,
}

pub(super) struct Resident {
    id: PolicyId,
    actor: Arc<Actor>,
    bytes: u64,
    last_used: AtomicU64,
}

impl Memory {
    pub fn new(budget: u64) -> Self {
        let (table, clock, residents) = Default::default();
        Self { budget, table, clock, residents }
    }

    pub fn find(&self, name: &str, pick: Pick) -> Option<Loaded> {
        let table = self.table.load();
        let routes = table.get(name)?;
        let resident = routes.versions.get(&routes.version(pick)?)?;
        if resident.last_used.load(Relaxed) != self.clock.load(Relaxed) {
            resident.last_used.store(self.tick(), Relaxed);
        }
        Some((resident.id.clone(), resident.actor.clone()))
    }

    /// A name's routes as they are now, unless none of its versions is in memory.
    pub fn routes(&self, name: &str) -> Option<Arc<Routes>> {
        self.table.load().get(name).cloned()
    }

    /// The bytes of every policy in memory.
    pub fn taken(&self) -> u64 {
        self.lock().iter().map(|resident| resident.bytes).sum()
    }

    /// Refuses a policy of `bytes` or more that there is no way to make room for.
    pub fn check_room(&self, id: &PolicyId, bytes: u64) -> Result<()> {
        self.victims(&self.lock(), id, bytes).map(drop)
    }

    /// Makes room for a policy, and answers to its id with it.
    pub fn admit(&self, id: PolicyId, actor: Actor) -> Result<Loaded> {
        let (bytes, actor) = (actor.bytes() as u64, Arc::new(actor));
        let mut residents = self.lock();
        let victims = self.victims(&residents, &id, bytes)?;
        let last_used = self.tick().into();
        let resident =
            Arc::new(Resident { id: id.clone(), actor: actor.clone(), bytes, last_used });
        residents.push(resident.clone());
        self.replace_table(&mut residents, |table| {
            for victim in victims {
                routes_mut(table, &victim.name).versions.remove(&victim.version);
            }
            routes_mut(table, &id.name).versions.insert(id.version, resident);
        });
        Ok((id, actor))
    }

    /// Answers to these references with a policy that was admitted, from now on.
    pub fn switch(&self, (id, actor): &Loaded, picks: &[Pick]) {
        let mut residents = self.lock();
        let resident = residents.iter().find(|resident| Arc::ptr_eq(&resident.actor, actor));
        let resident = resident.expect("a policy stays resident while it is held").clone();
        self.replace_table(&mut residents, |table| {
            let routes = routes_mut(table, &id.name);
            routes.versions.insert(id.version, resident);
            for pick in picks {
                match pick {
                    Pick::Newest => routes.newest = Some(id.version),
                    Pick::Label(label) => _ = routes.labels.insert(label.to_string(), id.version),
                    Pick::Version(_) => {}
                }
            }
        });
    }

    /// Stops answering to the versions and labels of a name that no longer exist.
    pub fn retain(&self, name: &Arc<str>, exists: impl Fn(Pick) -> bool) {
        self.replace_table(&mut self.lock(), |table| {
            let routes = routes_mut(table, name);
            routes.versions.retain(|&version, _| exists(Pick::Version(version)));
            routes.labels.retain(|label, _| exists(Pick::Label(label)));
        });
    }

    /// The policies that must go for `bytes` more to fit: the least recently used of those that
    /// have no label, and that no caller holds.
    fn victims(&self, all: &[Arc<Resident>], id: &PolicyId, bytes: u64) -> Result<Vec<PolicyId>> {
        let table = self.table.load();
        let mut spare: Vec<_> = table.values().flat_map(|routes| routes.spare()).collect();
        spare.sort_by_cached_key(|resident| resident.last_used.load(Relaxed));
        let mut taken: u64 = all.iter().map(|resident| resident.bytes).sum();
        let (mut spare, mut victims) = (spare.into_iter(), Vec::new());
        while bytes > self.budget.saturating_sub(taken) {
            let victim = spare.next().ok_or_else(|| self.no_room(id, bytes, taken))?;
            taken -= victim.bytes;
            victims.push(victim.id.clone());
        }
        Ok(victims)
    }

    fn no_room(&self, id: &PolicyId, bytes: u64, taken: u64) -> Error {
        let [bytes, budget, taken] = [bytes, self.budget, taken].map(ByteSize);
        Error::Busy(format!(
            "`{id}` needs at least {bytes} of memory, but the budget is {budget}, and policies that \
             are labelled or in use take {taken} of it: raise --policy-memory"
        ))
    }

    fn replace_table(&self, residents: &mut Vec<Arc<Resident>>, edit: impl FnOnce(&mut Table)) {
        let mut table = Table::clone(&self.table.load());
        edit(&mut table);
        table.retain(|_, routes| {
            if let Some(edited) = Arc::get_mut(routes) {
                edited.drop_dead_ends();
            }
            !routes.versions.is_empty()
        });
        self.table.store(Arc::new(table));
        free_unused(residents);
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Arc<Resident>>> {
        let mut residents = self.residents.lock().unwrap_or_else(PoisonError::into_inner);
        free_unused(&mut residents);
        residents
    }

    fn tick(&self) -> u64 {
        self.clock.fetch_add(1, Relaxed) + 1
    }
}

impl Routes {
    pub fn version(&self, pick: Pick) -> Option<u64> {
        match pick {
            Pick::Newest => self.newest,
            Pick::Version(version) => Some(version),
            Pick::Label(label) => self.labels.get(label).copied(),
        }
    }

    fn spare(&self) -> impl Iterator<Item = &Arc<Resident>> {
        let is_labelled = |version| self.labels.values().any(|&at| at == version);
        (self.versions.values()).filter(move |it| !it.is_held() && !is_labelled(it.id.version))
    }

    fn drop_dead_ends(&mut self) {
        self.newest.take_if(|version| !self.versions.contains_key(version));
        self.labels.retain(|_, version| self.versions.contains_key(version));
    }
}

impl Resident {
    /// Whether a stream, an evaluation or a call is using it, so that evicting it frees nothing.
    fn is_held(&self) -> bool {
        Arc::strong_count(&self.actor) > 1
    }
}

fn routes_mut<'a>(table: &'a mut Table, name: &Arc<str>) -> &'a mut Routes {
    Arc::make_mut(table.entry(name.clone()).or_default())
}

/// The list has the last reference to each policy, so no request ever pays for freeing one.
fn free_unused(residents: &mut Vec<Arc<Resident>>) {
    residents.retain_mut(|resident| Arc::get_mut(resident).is_none_or(|alone| alone.is_held()));
}
