//! Answers the tenant's webhook for Services. It refuses none: at worst a Service gets the tenant's
//! own address, and a Warning.

use std::{ops::ControlFlow, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};
use sublet_cluster::{Error, Key, Printable};
use sublet_plan::{
    Decoded, Object, Side, Step, View,
    json::{at, push},
    kinds::service::{
        admission::Admission,
        reservation::{self, MAX_RESERVATIONS},
    },
    registration::WEBHOOK_SECONDS,
    resources::{NAMESPACES, SERVICES},
    trial,
};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout, timeout_at},
};

use super::ranges::TenantRanges;
use crate::{
    caches::{Caches, LiveReader},
    gate::{Access, Gate, Unwritten},
    writer::{Outcome, Writer},
};

const DEADLINE: Duration = Duration::from_millis(WEBHOOK_SECONDS * 1000 - 500);
/// Of one pair's requests. Each may have a reservation that no cache shows yet.
const AT_ONCE: u32 = 8;
/// For the copy of a new namespace to come, or that of a deleted Service to go.
const PLACE_PATIENCE: Duration = Duration::from_millis(500);
/// From a request's arrival, for super to free an address or a node port that it picks.
const PICK_PATIENCE: Duration = Duration::from_millis(1500);
const PICK_AGAIN_AFTER: Duration = Duration::from_millis(250);
/// A younger reservation may be for a request that the tenant is about to store.
const IN_FLIGHT: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(5);
const ATTEMPTS: usize = 8;

pub(crate) struct Admitter {
    live: Arc<LiveReader>,
    gate: Arc<Gate>,
    writer: Arc<Writer>,
    ranges: Arc<TenantRanges>,
    turns: Semaphore,
}

/// Why a Service gets no reservation, in words for its tenant.
struct Unreserved(String);

impl From<Error> for Unreserved {
    fn from(error: Error) -> Self {
        Self(error.for_owner())
    }
}

impl From<Outcome> for Unreserved {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Refused(why) | Outcome::OverQuota(why) => Self(why),
            Outcome::Failed(error) => error.into(),
            _ => Self("the pair is not syncing".into()),
        }
    }
}

impl From<Unwritten> for Unreserved {
    fn from(unwritten: Unwritten) -> Self {
        Outcome::from(unwritten).into()
    }
}

/// Polls, as it only ever waits for moments.
async fn until<T>(mut find: impl FnMut() -> Option<T>) -> T {
    loop {
        match find() {
            Some(found) => return found,
            None => sleep(LOOK_EVERY).await,
        }
    }
}

impl Admitter {
    pub(crate) fn new(
        live: Arc<LiveReader>,
        gate: Arc<Gate>,
        writer: Arc<Writer>,
        ranges: Arc<TenantRanges>,
    ) -> Self {
        Self { live, gate, writer, ranges, turns: Semaphore::new(AT_ONCE as usize) }
    }

    fn caches(&self) -> &Caches {
        &self.live.caches
    }

    /// From an AdmissionReview to the one that answers it.
    pub(crate) async fn review(&self, review: &str) -> Value {
        let started = Instant::now();
        let _turn = self.turns.acquire().await;
        self.writer.cpu.pace().await;
        let (uid, admission) = self.writer.cpu.run_on(review.len(), || self.read(review));
        let mut response = match admission {
            ControlFlow::Continue(admission) => self.answer(admission, started).await,
            ControlFlow::Break(response) => response,
        };
        response["uid"] = uid;
        response["allowed"] = true.into();
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }

    /// The request's UID, and the response if that is plain already.
    fn read(&self, review: &str) -> (Value, ControlFlow<Value, Admission>) {
        let settings = &self.caches().settings;
        let review: Value = serde_json::from_str(review).unwrap_or_default();
        let copy_of = |key: &Key| {
            let copy = self.in_super(&settings.copy_key("Service", key));
            let copy = copy.filter(|copy| !copy.summary.is_reservation);
            copy.and_then(|copy| copy.json().ok()).unwrap_or_default()
        };
        let request = &review["request"];
        if let Some(response) = trial::answer(request) {
            return (request["uid"].clone(), ControlFlow::Break(response));
        }
        let admission = if settings.syncs_services() {
            Admission::of(request, settings, copy_of)
        } else {
            None
        };
        (
            request["uid"].clone(),
            admission.map_or(ControlFlow::Break(json!({})), ControlFlow::Continue),
        )
    }

    async fn answer(&self, mut admission: Admission, started: Instant) -> Value {
        if !admission.needs_reservation() {
            return admission.answer();
        }
        let late = |_| Unreserved("the super cluster did not answer in time".into());
        let reserving = self.reserve(&mut admission, started);
        let reserved = timeout_at(started + DEADLINE, reserving).await.map_err(late).flatten();
        let Err(Unreserved(why)) = reserved else { return admission.answer() };
        let why = self.caches().settings.rename(&why, admission.key.namespace());
        let why = Printable(&why);
        let pair = self.caches().name();
        let service = &admission.key;
        tracing::warn!(pair, %service, %why, "cannot reserve a Service's address");
        let warning = format!("Sublet could reserve no address or node port for it: {why}");
        let mut answer = admission.answer();
        push(at(&mut answer, &["warnings"]), warning.into());
        answer
    }

    fn in_super(&self, key: &Key) -> Option<Arc<Object>> {
        self.caches().object(Side::Super, &SERVICES, key)
    }

    async fn reserve(&self, admission: &mut Admission, started: Instant) -> Result<(), Unreserved> {
        if self.caches().settings.paused {
            return Err(Unreserved("the pair is paused".into()));
        }
        self.gate.reached(Access::Open).await;
        for _ in 0..ATTEMPTS {
            if !admission.needs_reservation() {
                return Ok(());
            }
            let Some(place) = self.find_place(admission).await? else { return Ok(()) };
            let has_room = || self.caches().indexes().reservations() + AT_ONCE <= MAX_RESERVATIONS;
            timeout(IN_FLIGHT, until(|| has_room().then_some(()))).await.map_err(|_| {
                Unreserved("too many of this cluster's reservations are unclaimed".into())
            })?;
            match self.create_patiently(admission, &place, started).await {
                Ok(()) => {}
                // Another request for the same Service.
                Err(Outcome::Overtaken) => {
                    sleep(PLACE_PATIENCE).await;
                    continue;
                }
                Err(outcome) => {
                    let may_yield = outcome.is_refusal_of_content();
                    let refusal = Unreserved::from(outcome);
                    if may_yield && admission.yield_to(&refusal.0) {
                        continue;
                    }
                    return Err(refusal);
                }
            }
            // The Service's first decision must see it.
            let reservation = Decoded::new(until(|| self.in_super(&place)).await)?;
            // A Service whose own values are false may have these.
            if !admission.avoid_used(&reservation.json, |it| self.caches().indexes().has(it)) {
                return self.hand_over(admission, &reservation).await;
            }
            self.cancel(&reservation).await?;
        }
        Err(Unreserved("each one that the super cluster offered was in use".into()))
    }

    /// Makes the reservation, and tries again for a while if a pick of its is in use.
    async fn create_patiently(
        &self,
        admission: &Admission,
        place: &Key,
        started: Instant,
    ) -> Result<(), Outcome> {
        loop {
            let is_last = started.elapsed() >= PICK_PATIENCE;
            let step = admission.reserve(place, &self.caches().settings, Timestamp::now());
            match self.perform(&step).await {
                Err(Outcome::Failed(error))
                    if !is_last && admission.may_come_free(&error.for_owner()) =>
                {
                    sleep(PICK_AGAIN_AFTER).await;
                }
                result => return result,
            }
        }
    }

    async fn hand_over(
        &self,
        admission: &mut Admission,
        reservation: &Decoded,
    ) -> Result<(), Unreserved> {
        let offered = admission.addresses_in(&reservation.json);
        let mut taken = Vec::new();
        for address in &offered {
            if !self.ranges.make_room_for(*address).await? {
                break;
            }
            taken.push(*address);
        }
        if taken.is_empty() && !offered.is_empty() {
            self.cancel(reservation).await?;
            // The copy will ask for the tenant's own pick.
            if self.caches().settings.service_range.is_some() {
                return Ok(());
            }
            return Err(Unreserved(
                "this cluster's service range lacks the super cluster's".into(),
            ));
        }
        let ports =
            if admission.needs_node_ports() { self.ranges.node_ports().await } else { None };
        admission.fill(&taken, &reservation.json, |port| ports.is_some_and(|it| it.contains(port)));
        Ok(())
    }

    /// A name in super that is free. `None` if the Service is new and exists already, which the
    /// tenant reports only if the address is its own pick.
    async fn find_place(&self, admission: &Admission) -> Result<Option<Key>, Unreserved> {
        let Caches { settings, .. } = self.caches();
        let own = settings.copy_key("Service", &admission.key);
        let aside = reservation::aside(&admission.key, settings);
        let earlier = |place| self.in_super(place).filter(|it| it.summary.is_reservation);
        let is_in_flight = |place| {
            let json = earlier(place).and_then(|it| it.json().ok());
            json.is_some_and(|json| reservation::age(&json, Timestamp::now()) < IN_FLIGHT)
        };
        until(|| (!is_in_flight(&own) && !is_in_flight(&aside)).then_some(())).await;
        let may_exist = self.caches().object(Side::Tenant, &SERVICES, &admission.key).is_some()
            || self.in_super(&own).or_else(|| self.in_super(&aside)).is_some();
        if admission.is_new && may_exist {
            let tenant = self.live.client(Side::Tenant);
            if tenant.get::<()>(&SERVICES, &admission.key).await?.is_some() {
                return Ok(None);
            }
        }
        let unclaimed = if admission.is_new { earlier(&own) } else { None };
        for reservation in unclaimed.into_iter().chain(earlier(&aside)) {
            self.cancel(&reservation).await?;
        }
        let is_free = || {
            let namespace =
                self.caches().object(Side::Super, &NAMESPACES, &Key::global(own.namespace()));
            let namespace =
                namespace.filter(|it| !it.terminating && self.in_super(&own).is_none())?;
            settings.owns(&namespace, admission.key.namespace()).map(drop)
        };
        let is_in_place = admission.may_reserve_in_place()
            && timeout(PLACE_PATIENCE, until(is_free)).await.is_ok();
        Ok(Some(if is_in_place { own } else { aside }))
    }

    /// Also waits until the cache no longer shows it.
    async fn cancel(&self, reservation: &Object) -> Result<(), Unreserved> {
        match self.perform(&reservation::cancel(reservation)).await {
            Ok(()) | Err(Outcome::Overtaken) => {}
            Err(outcome) => return Err(outcome.into()),
        }
        let is_gone = || self.in_super(&reservation.key).is_none_or(|it| it.uid != reservation.uid);
        until(|| is_gone().then_some(())).await;
        Ok(())
    }

    async fn perform(&self, step: &Step) -> Result<(), Outcome> {
        match self.writer.perform(step).await {
            Outcome::Written(_) => Ok(()),
            outcome => Err(outcome),
        }
    }
}
