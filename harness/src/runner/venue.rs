//! What stays the same all through one scenario.

use std::{
    fs, io,
    path::{self, Path, PathBuf},
    sync::Arc,
};

use crate::{
    brokers::{Booking, driver_of},
    downstreams::http::{Handler, Tally},
    history::{HISTORY, Recorder},
    model::{Event, Setup},
    rig::tap::{Certificates, Tap, TapConfig},
    subject::Subject,
};

pub(crate) const AUTHORITY_FILE: &str = "ackid-ca.pem";

pub(crate) struct Venue<'a> {
    pub(crate) setup: &'a Setup,
    pub(crate) subject: &'a Subject,
    pub(crate) booking: &'a Booking,
    pub(super) folder: &'a Path,
    pub(super) recorder: Recorder,
    pub(super) tap: Tap,
    /// The certificate that the subject is to trust, if it connects with TLS.
    pub(super) authority: Option<PathBuf>,
    pub(super) handler: Arc<Handler>,
}

impl<'a> Venue<'a> {
    /// Begins the history. With a tally, it records no single message.
    pub(crate) fn open(
        setup: &'a Setup,
        subject: &'a Subject,
        booking: &'a Booking,
        folder: &'a Path,
        tally: Option<Arc<dyn Tally>>,
    ) -> io::Result<Self> {
        let recorder = Recorder::create(&folder.join(HISTORY))?;
        recorder.record(Event::Began(Box::new(setup.clone())));
        let tls = setup.tls.then(|| Certificates::for_host(&subject.deployment.reach.host)).transpose()?;
        let authority = tls.as_ref().map(|certificates| {
            let file = path::absolute(folder.join(AUTHORITY_FILE))?;
            fs::write(&file, &certificates.authority).map(|()| file)
        });
        let (authority, bulk) = (authority.transpose()?, tally.is_some());
        let config = TapConfig {
            upstream: booking.nodes().iter().map(|node| (node.id, node.address)).collect(),
            source: setup.source.clone(),
            dead_letter: booking.names().dead_letter.clone().filter(|_| !bulk),
            bulk,
            tls,
            reach: subject.deployment.reach.clone(),
            recorder: recorder.clone(),
        };
        let (tap, handler) =
            (Tap::new(driver_of(setup.broker).dialect(), config), Handler::new(recorder.clone(), tally));
        Ok(Self { setup, subject, booking, folder, recorder, tap, authority, handler: Arc::new(handler) })
    }
}
