//! What stays the same all through one scenario.

use std::{io, path::Path, sync::Arc};

use super::{datastore::TappedDatastore, secrets::Secrets};
use crate::{
    brokers::{Booking, driver_of},
    downstreams::{
        Datastore, Director,
        http::{Handler, Purpose},
    },
    history::{HISTORY, Recorder},
    messages::Catalogue,
    model::{Content, Downstream, Event, Setup},
    rig::{
        StackError,
        tap::{Certificates, Tap, TapConfig},
    },
    subject::Subject,
};

pub(crate) struct Venue<'a> {
    pub(crate) setup: &'a Setup,
    pub(crate) subject: &'a Subject,
    pub(crate) booking: &'a Booking,
    pub(super) folder: &'a Path,
    pub(super) recorder: Recorder,
    pub(super) tap: Tap,
    pub(super) secrets: Secrets,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(super) director: Arc<Director>,
    pub(super) handler: Arc<Handler>,
    pub(super) datastore: Option<TappedDatastore<'a>>,
}

impl<'a> Venue<'a> {
    /// Begins the history.
    pub(crate) fn open(
        setup: &'a Setup,
        subject: &'a Subject,
        booking: &'a Booking,
        datastore: Option<&'a dyn Datastore>,
        folder: &'a Path,
        purpose: Purpose,
    ) -> io::Result<Self> {
        let recorder = Recorder::create(&folder.join(HISTORY))?;
        recorder.record(Event::Began(Box::new(setup.clone())));
        let (service, names, bulk) = (&subject.deployment, booking.names(), matches!(purpose, Purpose::Benchmark(_)));
        let tls =
            setup.tls.then(|| Certificates::for_host(&service.reach.host, service.logins.certificate)).transpose()?;
        let (secrets, catalogue) = (Secrets::new(tls.as_ref(), folder)?, Arc::new(Catalogue::new(service)));
        let director = Arc::new(Director::new(recorder.clone()));
        let config = TapConfig {
            upstream: booking.nodes().iter().map(|node| (node.id, node.address)).collect(),
            inputs: setup.inputs.clone(),
            namespace: names.namespace.clone(),
            login: names.login.clone(),
            catalogue: catalogue.clone(),
            dead_letter: names.dead_letter.clone().filter(|_| !bulk),
            output: names.output.clone(),
            bulk,
            surveys: matches!(purpose, Purpose::Survey),
            gate: (setup.claims.main() == Downstream::Output).then(|| director.clone() as _),
            is_downstream: false,
            tls,
            reach: service.reach.clone(),
            recorder: recorder.clone(),
        };
        let datastore = datastore.map(|datastore| TappedDatastore::new(datastore, &director, &config));
        let tap = Tap::new(driver_of(setup.broker).dialect(), config);
        let handler = Arc::new(Handler::new(service.clone(), catalogue.clone(), director.clone(), purpose));
        Ok(Self { setup, subject, booking, folder, recorder, tap, secrets, catalogue, director, handler, datastore })
    }

    pub(super) fn taps(&self) -> impl Iterator<Item = &Tap> {
        [&self.tap].into_iter().chain(self.datastore.as_ref().map(|datastore| &datastore.tap))
    }

    pub(crate) async fn dead_letters(&self) -> Result<Vec<Content>, StackError> {
        self.booking.dead_letters(&self.catalogue).await
    }
}
