//! Everything that a decision may look at.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use sublet_cluster::{Key, Resource};

use crate::{AbsenceQuery, Decoded, Item, Marks, Object, Reader, Settings};

/// The absences that are established (rule 3).
#[derive(Debug, Clone, Default)]
pub struct ConfirmedAbsence {
    pub original: Option<Gone>,
    /// The original of this UID has no copy.
    pub no_copy_of: Option<Box<str>>,
    /// That copy as its DELETED event showed it.
    pub last_copy: Option<Arc<Object>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Gone {
    pub uid: Box<str>,
    /// A watch showed the deletion as it happened.
    pub witnessed: bool,
}

impl ConfirmedAbsence {
    /// A live read has answered the query with yes.
    pub fn of(query: &AbsenceQuery) -> Self {
        match query.clone() {
            AbsenceQuery::Original(uid) => {
                Self { original: Some(Gone { uid, witnessed: false }), ..Self::default() }
            }
            AbsenceQuery::Copy(uid) => Self { no_copy_of: Some(uid), ..Self::default() },
        }
    }

    /// Adds what was established earlier, where this has nothing newer.
    #[must_use]
    pub fn or(self, earlier: Self) -> Self {
        Self {
            original: self.original.or(earlier.original),
            no_copy_of: self.no_copy_of.or(earlier.no_copy_of),
            last_copy: self.last_copy.or(earlier.last_copy),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.original.is_none() && self.no_copy_of.is_none()
    }
}

/// Why a step was refused, with what tells it from the item's other steps.
#[derive(Debug, Clone)]
pub struct Refusal {
    pub subresource: Option<&'static str>,
    pub part: usize,
    pub why: Arc<str>,
}

/// What holds at the moment of one decision, and is in no cache.
#[derive(Debug, Clone, Default)]
pub struct Circumstances {
    pub now: Timestamp,
    pub absence: ConfirmedAbsence,
    /// How long ago the item began a wait that it gives up by itself.
    pub waited: Duration,
    /// What super left out of the last write to the copy. It ends "Its copy goes without …".
    pub dropped: Option<Arc<str>>,
    /// The item's writes to super that were refused, and are not being tried again.
    pub refusals: Vec<Refusal>,
    /// The cache of the tenant's pods is known to be less than a second behind.
    pub pods_are_fresh: bool,
    /// The keys of the taints that no tenant may tolerate by itself. Other pairs add to them.
    pub reserved_taints: Arc<BTreeSet<String>>,
}

#[derive(Clone, Copy)]
pub struct SyncContext<'a> {
    pub item: &'a Item,
    /// The kind's resource in super.
    pub resource: &'static Resource,
    /// What the tenant has.
    pub original: Option<&'a Decoded>,
    /// What super has under the copy's name, whoever owns it.
    pub copy: Option<&'a Decoded>,
    pub copy_key: &'a Key,
    /// The copy of the item's namespace, if it is the pair's.
    pub namespace_copy: Option<&'a Object>,
    pub settings: &'a Settings,
    pub circumstances: &'a Circumstances,
    pub view: &'a Reader<'a>,
}

impl SyncContext<'_> {
    pub(crate) fn namespace(&self) -> &str {
        self.item.key.namespace()
    }

    /// The pair's key.
    pub(crate) fn key(&self) -> &str {
        self.settings.key.as_str()
    }

    /// The marks of an object in the copy of the item's namespace, if it is the pair's (rule 1).
    pub(crate) fn owns<'o>(&self, object: &'o Object) -> Option<&'o Marks> {
        self.settings.owns(object, self.namespace())
    }

    /// Whether `copy` is the pair's copy of this very original, and is not on its way out.
    pub(crate) fn is_live_copy(&self, copy: &Object, original: &Object) -> bool {
        !copy.terminating && self.owns(copy).is_some_and(|marks| marks.uid == original.uid)
    }

    pub(crate) fn original_gone(&self, uid: &str) -> Option<&Gone> {
        self.circumstances.absence.original.as_ref().filter(|gone| *gone.uid == *uid)
    }

    pub(crate) fn has_no_copy(&self, uid: &str) -> bool {
        self.circumstances.absence.no_copy_of.as_deref() == Some(uid)
    }
}
