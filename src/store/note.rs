//! Progress and notes. They are off the instance's row, so that a job that writes them blocks no sender.

use super::InstanceId;
use crate::pg::{Index, Jsonb, MAX_VALUE_BYTES, Result, Sight, Stored, Table, error, record};

record! {
    c"note": pub struct Note {
        pub instance_id: InstanceId,
        pub name: String,
        pub value: Jsonb,
    }
}

impl Note {
    pub const PROGRESS: &str = "";
    const BY_NAME: Index<Self> = Index::named(c"note_pkey");

    pub fn of(instance_id: InstanceId) -> Result<Vec<Stored<Self>>> {
        let (mut notes, mut bytes) = (Vec::new(), 0);
        Self::BY_NAME.find(&[&instance_id]).try_for_each(|note| {
            bytes += note.name.len() + note.value.weight();
            notes.push(note);
            let refusal = || error!(LIMIT, "the instance's notes are larger than 64 MB together");
            if bytes > 4 * MAX_VALUE_BYTES { Err(refusal()) } else { Ok(()) }
        })?;
        Ok(notes)
    }

    pub fn write(self) -> Result<()> {
        match Self::last_written().filter(|own| own.instance_id == self.instance_id && own.name == self.name)
        {
            Some(mut own) => {
                own.value = self.value;
                own.save();
                Ok(())
            }
            None => Self::BY_NAME.find(&[&self.instance_id, &self.name]).upsert(self.clone()),
        }
    }

    pub fn delete_of(instance_id: InstanceId) {
        // Notes are written without the instance's lock, so they are no conflict.
        Self::BY_NAME.seeing(Sight::Latest).find(&[&instance_id]).delete_all();
    }
}
