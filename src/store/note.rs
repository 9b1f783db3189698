//! Progress and notes. They are off the instance's row, so that a job that writes them blocks no sender.

use crate::pg::{Index, Jsonb, Result, Stored, Table, record};

record! {
    c"note": pub struct Note {
        pub instance_id: i64,
        pub name: String,
        pub value: Jsonb,
    }
}

impl Note {
    pub const PROGRESS: &str = "";
    const BY_NAME: Index<Self> = Index::named(c"note_pkey");

    pub fn of(instance_id: i64) -> Vec<Stored<Self>> {
        Self::BY_NAME.find(&[&instance_id]).all()
    }

    pub fn write(self) -> Result<()> {
        match Self::last_written().filter(|own| own.instance_id == self.instance_id && own.name == self.name)
        {
            Some(mut own) => {
                own.value = self.value;
                own.save();
                Ok(())
            }
            None => self.clone().upsert(&Self::BY_NAME, &[&self.instance_id, &self.name]),
        }
    }

    /// A note leaves the instance's row as it was, so an old snapshot gets no warning of one that it misses.
    pub fn delete_of(instance_id: i64) {
        Self::BY_NAME.find(&[&instance_id]).latest().delete_all();
    }
}
