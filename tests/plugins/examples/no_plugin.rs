//! A dynamic library that has nothing to do with Costate.
