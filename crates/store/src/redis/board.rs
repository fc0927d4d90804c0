use async_trait::async_trait;
use redis::{Cmd, cmd};
use weir_core::replication::Note;
use weir_core::{Key, Millis};

use super::RedisShard;
use super::source::BOARD;
use crate::board::NOTES_PAGE;
use crate::{Board, MAX_EVENTS, StoreError};

const KEYS: [&str; 5] = ["notes", "notes:order", "notes:until", "notes:place", "events"];

impl RedisShard {
    fn name(&self, name: &str) -> Vec<u8> {
        self.remote.script.names.other(name)
    }

    fn board_call(&self, operation: &str) -> Cmd {
        let mut call = cmd("EVALSHA");
        call.arg(&BOARD.sha)
            .arg(KEYS.len())
            .arg(KEYS.map(|name| self.name(name)).as_slice())
            .arg(operation);
        call
    }
}

#[async_trait]
impl Board for RedisShard {
    async fn post(&self, notes: &[Note], room: usize) -> Result<bool, StoreError> {
        let mut all_fit = true;
        for page in notes.chunks(NOTES_PAGE) {
            let mut call = self.board_call("post");
            call.arg(room);
            for note in page {
                call.arg(note.id.0.as_slice())
                    .arg(note.stamp)
                    .arg(note.expires_at)
                    .arg(note.encode());
            }
            all_fit &= self.query::<bool>(&call).await?;
        }
        Ok(all_fit)
    }

    async fn notes_after(&self, cursor: u64) -> Result<(Vec<Note>, u64), StoreError> {
        let (notes, cursor): (Vec<Vec<u8>>, u64) =
            self.query(self.board_call("notes_after").arg(cursor).arg(NOTES_PAGE)).await?;
        Ok((notes.iter().filter_map(|note| Note::decode(note)).collect(), cursor))
    }

    async fn add_events(&self, events: &[Vec<u8>]) -> Result<(), StoreError> {
        for page in events.chunks(1000) {
            self.query::<()>(self.board_call("add_events").arg(MAX_EVENTS).arg(page)).await?;
        }
        Ok(())
    }

    async fn events(&self) -> Result<Vec<Vec<u8>>, StoreError> {
        self.query(cmd("LRANGE").arg(self.name("events")).arg(0).arg(-1)).await
    }

    async fn remember(
        &self,
        key: Key,
        value: &[u8],
        lasts: Millis,
        replace: bool,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        let name = [self.name("memo:").as_slice(), &key.0].concat();
        self.query(
            cmd("SET")
                .arg(name)
                .arg(value)
                .arg((!replace).then_some("NX"))
                .arg("GET")
                .arg("PX")
                .arg(lasts),
        )
        .await
    }
}
