import { createHash } from 'node:crypto'
import type { Rows } from '../../store/driver.ts'
import { migratePage } from '../../store/migrations/runner.ts'
import type { RecordWrite } from '../../store/record-types.ts'
import { recordTypes } from '../../store/record-types.ts'
import { recordToRow } from '../../store/row-mapper.ts'
import { readPages, type StoreSnapshot } from '../../store/snapshot.ts'

export interface CopySummary {
  readonly operationCount: number
  readonly sha256: string
}

interface CopyOptions {
  /** The names of records that are not copied. */
  excludedNames?: readonly string[]
  /** True leaves the rows in `snapshot.format`. By default they are migrated to the current format. */
  keepsFormat?: boolean
}

/** Yields every row of `snapshot`. `onCopied` runs after the last, and may throw to abort or return records to add. */
export async function* copyRows(
  snapshot: StoreSnapshot,
  onCopied: (summary: CopySummary) => RecordWrite[],
  { excludedNames = [], keepsFormat = false }: CopyOptions = {},
): AsyncGenerator<Rows> {
  const hash = createHash('sha256')
  let operationCount = 0
  for await (const page of readPages(snapshot)) {
    const { operations } = page
    // A copied heartbeat would describe a node that is not running.
    const records = page.records.filter(
      ([name]) => name !== recordTypes.backupManifest.name && !name.startsWith(recordTypes.heartbeat.prefix),
    )
    for (const row of [...operations, ...records]) hash.update(JSON.stringify(row))
    operationCount += operations.length
    const copied = { operations, records: records.filter(([name]) => !excludedNames.includes(name)) }
    yield keepsFormat ? copied : migratePage(copied, snapshot.format)
  }
  const added = onCopied({ operationCount, sha256: hash.digest('hex') })
  yield { operations: [], records: added.map((record) => recordToRow(record, 0)) }
}
