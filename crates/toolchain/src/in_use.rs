//! A check in the user's checkout may write to the packages and builds that scratch trees are given,
//! as tox does when it installs the project. A tree that met them half-written would fail for no reason.

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct CheckoutUse {
    users: Mutex<usize>,
    left: Condvar,
}

pub struct InUse<'a>(&'a CheckoutUse);

impl CheckoutUse {
    pub fn begin(&self) -> InUse<'_> {
        *self.users.lock() += 1;
        InUse(self)
    }

    pub fn wait_until_idle(&self) {
        self.left.wait_while(&mut self.users.lock(), |users| *users > 0);
    }
}

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        *self.0.users.lock() -= 1;
        self.0.left.notify_all();
    }
}
