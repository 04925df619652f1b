import { statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { resolve } from 'node:path'
import { createLostPeriodRecord } from '../../admin/lost-periods.ts'
import type { Config } from '../../config/load-config.ts'
import { advanceCounterAfterLoss, initialCounter } from '../../gateway/sequence-allocator.ts'
import { createAuditRecord } from '../../store/audit-log.ts'
import type { RecordWrite } from '../../store/record-types.ts'
import { recordTypes } from '../../store/record-types.ts'
import type { Counter } from '../../store/record-values.ts'
import { type OperationRow, operationColumns, rowToOperation } from '../../store/row-mapper.ts'
import { readRecord, type StoreSnapshot } from '../../store/snapshot.ts'
import { isCorruptionError, openFileSnapshot } from '../../store/sqlite/snapshot.ts'
import { StoreMerge } from '../../store/store-merge.ts'
import { assertStoreLocation, getCurrentActor, getSqlitePath, openStore } from '../open-store.ts'
import { writeStoreMarkers } from '../store-marker.ts'
import { isSameStore, mayBeNewerStore, tryReadRecord, tryReadStoreId } from './carry-over.ts'
import { type CopySummary, copyRows } from './copy-rows.ts'
import { acquireDaemonLock, openDestination, openStoreSnapshot, readStoredKeyring } from './store-location.ts'

export interface DataLoss {
  /** The store may lack what was sent in this period. Null if the replaced store was carried over whole. */
  lost: { from: string; to: string } | null
  /** The ids of operations that will be reversed, although their callers may since have received an approval. */
  inFlight: string[]
}

export interface RestoreResult extends DataLoss {
  operations: number
  /** How many of `operations` came from the replaced store. */
  carriedOver: number
  /** The new location of the replaced store. */
  kept: string | null
}

/** `file` is a backup, or any SQLite store's own file. */
export async function restoreBackup(config: Config, file: string): Promise<RestoreResult> {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) throw new Error(`there is no file at ${file}`)
  if (config.postgres === undefined && resolve(file) === resolve(getSqlitePath(config))) {
    throw new Error(
      `${file} is the store itself; if you put a copy there, run "autorizador advance-counters"`,
    )
  }
  const invalidBackupError = new Error(
    `${file} is damaged, or is no backup; nothing was changed. Use another one.`,
  )
  try {
    await using source = openFileSnapshot(file, 'shared')
    if (source === undefined) throw invalidBackupError
    return await restoreFrom(config, source, file, invalidBackupError)
  } catch (error) {
    throw isCorruptionError(error) || error instanceof SyntaxError ? invalidBackupError : error
  }
}

async function restoreFrom(
  config: Config,
  backup: StoreSnapshot,
  file: string,
  invalidBackupError: Error,
): Promise<RestoreResult> {
  await readStoredKeyring(backup)
  const manifest = await readRecord(backup, recordTypes.backupManifest.name)
  const counter = (await readRecord(backup, recordTypes.counter.name)) ?? initialCounter
  // On SQLite, a restore may be undoing a move to PostgreSQL, so a moved store is allowed.
  if (config.postgres !== undefined) assertStoreLocation(config)
  using _daemonLock = config.postgres === undefined ? acquireDaemonLock(config) : undefined
  await using destination = await openDestination(config)
  const { current, recordKey } = destination
  const replacedCounter = await tryReadRecord(current, recordTypes.counter.name)
  const verifyChecksum = ({ sha256 }: CopySummary): RecordWrite[] => {
    if (manifest !== undefined && sha256 !== manifest.sha256) throw invalidBackupError
    return []
  }

  const canCarryOver = current !== undefined && (await isSameStore(config, backup, current))
  using merge = canCarryOver
    ? new StoreMerge(config.postgres === undefined ? config.dataDir : tmpdir())
    : undefined
  await merge?.addBackup(copyRows(backup, verifyChecksum))
  const merged =
    current && (await merge?.addReplacedStore(current, recordKey, await mayBeNewerStore(backup, current)))
  const source = merge?.snapshot ?? backup
  await assertMasterKeyMatches(config, source, backup, file)

  const nowMs = destination.nowMs()
  const fromMs = Math.min(nowMs, manifest?.takenAtMs ?? counter.highWaterMs)
  const loss = merged?.isLossless
    ? { lost: null, inFlight: [] }
    : await describeDataLoss(source, fromMs, nowMs)
  // The replaced store may itself be an old copy, so the sequence skips the time since its last use in any case.
  const lastUseMs = Math.max(fromMs, (merged?.isLossless && replacedCounter?.highWaterMs) || 0)
  const lastCounter = (merged?.isLossless && replacedCounter) || counter
  const newRecords = [
    {
      name: recordTypes.counter.name,
      value: advanceCounterAfterLoss(lastCounter, nowMs - lastUseMs, nowMs, replacedCounter),
    },
    createAuditRecord(
      { actor: getCurrentActor(), action: 'restore', subject: file, details: loss.lost ?? undefined },
      nowMs,
    ),
    ...(loss.lost ? [createLostPeriodRecord({ fromMs, toMs: nowMs })] : []),
  ]
  let operationCount = 0
  const finishCopy = (summary: CopySummary): RecordWrite[] => {
    if (source === backup) verifyChecksum(summary)
    operationCount = summary.operationCount
    return newRecords
  }
  const previousLocation = await destination.replace(
    copyRows(source, finishCopy, { excludedNames: [recordTypes.counter.name] }),
  )
  writeStoreMarkers(config)
  return {
    operations: operationCount,
    carriedOver: merged?.carriedOverCount ?? 0,
    kept: previousLocation ?? null,
    ...loss,
  }
}

/** `restored` has the newer keyring of `backup` and the replaced store. */
async function assertMasterKeyMatches(
  config: Config,
  restored: StoreSnapshot,
  backup: StoreSnapshot,
  file: string,
): Promise<void> {
  if ((await tryReadStoreId(config, restored)) !== undefined) return
  if ((await tryReadStoreId(config, backup)) !== undefined) {
    throw new Error(
      `the master key was rotated after ${file} was made, and the rows to carry over need the current key; ` +
        'nothing was changed. Put the current key in place. If it is lost, restore into an empty dataDir or database.',
    )
  }
  throw new Error(
    `wrong master key for ${file}; nothing was changed. A backup needs the key that was current when it ` +
      'was made: point masterKeyFile or AUTORIZADOR_MASTER_KEY at that one, on every node.',
  )
}

/** For a store restored by other tools. Its data is assumed current up to its last sequence reservation. */
export async function advanceCounters(config: Config): Promise<DataLoss> {
  using _daemonLock = config.postgres === undefined ? acquireDaemonLock(config) : undefined
  // Acquiring the exclusive lock proves that no node is running.
  if (config.postgres !== undefined) await (await openDestination(config))[Symbol.asyncDispose]()
  const storedCounter = await readStoredCounter(config)
  // A counter that has never reserved a block has no high-water time.
  if (!storedCounter?.highWaterMs) {
    throw new Error(`no store that has been served is where ${config.path} points; put its copy there first`)
  }
  await using opened = await openStore(config)
  const nowMs = opened.store.nowMs()
  const fromMs = Math.min(nowMs, storedCounter.highWaterMs)
  const loss = await describeDataLoss(opened.store.driver, fromMs, nowMs)
  const entry = {
    actor: getCurrentActor(),
    action: 'advance-counters',
    subject: recordTypes.counter.name,
    details: loss.lost ?? undefined,
  }
  return await opened.store.transact({ records: [recordTypes.counter.name] }, (rows) => {
    const value = advanceCounterAfterLoss(
      storedCounter,
      nowMs - fromMs,
      nowMs,
      rows.record(recordTypes.counter.name)?.value,
    )
    const lostPeriod = createLostPeriodRecord({ fromMs, toMs: nowMs })
    return {
      result: loss,
      records: [{ name: recordTypes.counter.name, value }, lostPeriod, createAuditRecord(entry, nowMs)],
    }
  })
}

/** Closes its snapshot before it returns, since a store in an older format cannot be migrated while it is open. */
async function readStoredCounter(config: Config): Promise<Counter | undefined> {
  await using snapshot = await openStoreSnapshot(config)
  return snapshot && (await readRecord(snapshot, recordTypes.counter.name))
}

async function describeDataLoss(
  snapshot: Pick<StoreSnapshot, 'query'>,
  fromMs: number,
  toMs: number,
): Promise<DataLoss> {
  const sql = `SELECT ${operationColumns} FROM operations WHERE state = 'EN_VUELO' AND due_at IS NOT NULL`
  return {
    lost: { from: new Date(fromMs).toISOString(), to: new Date(toMs).toISOString() },
    inFlight: (await snapshot.query<OperationRow>(sql, [])).map((row) => rowToOperation(row).id),
  }
}
