import type { Database, Statement } from 'better-sqlite3'
import type { CommitOutcome, Rows } from '../driver.ts'
import { prepareCommit } from './commit.ts'
import { assertFilesUnchanged, type FileIds } from './file-guard.ts'

// The work that blocks on the disk. Each task is prepared once for its connection.

/** Infrequent checkpoints write a frequently changed index page fewer times. */
const walPages = { checkpoint: 8000, restart: 10_000 }
const maxCheckpointPassCount = 8
/** Well above the WAL's usual size. A long read, such as a backup, makes the WAL grow until the read ends. */
const walSizeLimitBytes = 128 * 2 ** 20
/** SQLite compiles a pragma again at each use, which costs as much as writing a row. */
const rowsPerWalCheck = 50

type WalState = [isBusy: number, pageCount: number, checkpointedPageCount: number]

function prepareCheckpoint(database: Database, mode: 'NOOP' | 'PASSIVE'): () => WalState {
  const statement = database.prepare(`PRAGMA wal_checkpoint(${mode})`).raw()
  return () => statement.get() as WalState
}

export interface CommitResult {
  outcome: CommitOutcome
  isWalLong: boolean
  durationMs: number
}

export const tasks = {
  commit(database: Database, fileIds: FileIds): (rows: Rows) => CommitResult {
    const commit = prepareCommit(database)
    const readWalState = prepareCheckpoint(database, 'NOOP')
    // The WAL restarts only after a checkpoint between two commits. The checkpoint thread has copied most pages by
    // then.
    database.pragma(`wal_autocheckpoint = ${walPages.restart}`)
    database.pragma(`journal_size_limit = ${walSizeLimitBytes}`)
    let uncheckedRowCount = 0

    function isWalLong({ operations, records }: Rows): boolean {
      uncheckedRowCount += operations.length + records.length
      if (uncheckedRowCount < rowsPerWalCheck) return false
      uncheckedRowCount = 0
      const [, pageCount, checkpointedPageCount] = readWalState()
      return pageCount - checkpointedPageCount > walPages.checkpoint
    }

    return (rows) => {
      const startedAtMs = performance.now()
      const wasWalLong = isWalLong(rows)
      assertFilesUnchanged(fileIds)
      const outcome = commit(rows)
      // The files may have been deleted during the commit.
      assertFilesUnchanged(fileIds)
      return { outcome, isWalLong: wasWalLong, durationMs: performance.now() - startedAtMs }
    }
  },

  query(database: Database): (input: { sql: string; parameters: readonly unknown[] }) => unknown[] {
    const statements = new Map<string, Statement>()
    return ({ sql, parameters }) =>
      statements.getOrInsertComputed(sql, () => database.prepare(sql).raw()).all(parameters)
  },

  /** Each pass copies the pages that were committed during the previous pass. */
  checkpoint(database: Database): (input: undefined) => void {
    const runCheckpoint = prepareCheckpoint(database, 'PASSIVE')
    const readWalState = prepareCheckpoint(database, 'NOOP')
    return () => {
      for (let pass = 0; pass < maxCheckpointPassCount; pass++) {
        const [, , checkpointedPageCount] = runCheckpoint()
        if (readWalState()[1] <= checkpointedPageCount) return
      }
    }
  },
}
