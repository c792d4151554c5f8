//! Reading the rows of a database that may be damaged, and whose columns differ between versions.

use rusqlite::{Connection, OpenFlags, Row};
use std::path::Path;

pub(super) struct Database {
    connection: Connection,
    tables: Vec<String>,
    pub notes: Vec<String>,
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Database {
    /// Takes no lock and leaves no file behind, so the folder may be read-only.
    pub fn open(path: &Path) -> rusqlite::Result<Self> {
        let escaped = path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}"));
        let uri = format!("file:{}?immutable=1", escaped.collect::<String>());
        let connection = Connection::open_with_flags(
            uri,
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        // This makes SQLite read a file that is shorter than its header says. Nothing can be written.
        connection.pragma_update(None, "writable_schema", true)?;
        let listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0";
        let names = connection.prepare(listing)?.query_map([], |row| row.get(0))?.collect::<Vec<_>>();
        let (mut tables, mut notes) = (Vec::new(), Vec::new());
        for name in names {
            match name {
                Ok(name) => tables.push(name),
                Err(error) if tables.is_empty() => return Err(error),
                Err(error) => notes.push(format!("the list of tables could not be read to its end: {error}")),
            }
        }
        let mut log = path.as_os_str().to_owned();
        log.push("-wal");
        if Path::new(&log).metadata().is_ok_and(|log| log.len() > 0) {
            notes.push("what is still in its write-ahead log is not read".into());
        }
        Ok(Self { connection, tables, notes })
    }

    /// The tables with this name, or with it and a process's id.
    pub fn tables(&self, name: &str) -> Vec<String> {
        let is_meant = |table: &&String| {
            table.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
        };
        self.tables.iter().filter(is_meant).cloned().collect()
    }

    pub fn has(&self, name: &str) -> bool {
        !self.tables(name).is_empty()
    }

    pub fn has_rows(&self, name: &str) -> bool {
        let is_filled = |table: &String| {
            let query = format!("SELECT 1 FROM {}", quoted(table));
            self.connection.prepare(&query).and_then(|mut query| query.exists([])).unwrap_or(true)
        };
        self.tables(name).iter().any(is_filled)
    }

    pub fn columns(&self, table: &str) -> Vec<String> {
        let query = self.connection.prepare(&format!("SELECT * FROM {}", quoted(table)));
        query.map(|query| query.column_names().map(String::from).collect()).unwrap_or_default()
    }

    /// Visits each row with these columns, of which one that the table lacks is null. Damage ends it, with a note.
    pub fn each(&mut self, table: &str, columns: &[&str], mut visit: impl FnMut(&Row)) {
        let known = self.columns(table);
        let column =
            |name: &&str| if known.iter().any(|known| known == name) { quoted(name) } else { "NULL".into() };
        let list: Vec<_> = columns.iter().map(column).collect();
        let query = self.connection.prepare(&format!("SELECT {} FROM {}", list.join(", "), quoted(table)));
        let outcome = query.and_then(|mut query| {
            let mut rows = query.query([])?;
            while let Some(row) = rows.next()? {
                visit(row);
            }
            Ok(())
        });
        if let Err(error) = outcome {
            self.notes.push(format!("the table {table} could not be read to its end: {error}"));
        }
    }
}
