import { existsSync } from 'node:fs'
import { userInfo } from 'node:os'
import { join } from 'node:path'
import type { Config } from '../config/load-config.ts'
import { readMasterKey } from '../config/master-key.ts'
import { createInitialCounter } from '../gateway/sequence-allocator.ts'
import { type Clock, systemClock } from '../runtime/clock.ts'
import { Keyring } from '../security/keyring.ts'
import type { Driver } from '../store/driver.ts'
import { recordTypes } from '../store/record-types.ts'
import { Store } from '../store/store.ts'
import { assertStoreNeverExisted, writeStoreMarkers } from './store-marker.ts'

export const getSqlitePath = ({ dataDir }: Config): string => join(dataDir, 'autorizador.db')

/** The file name records the stage of a move to PostgreSQL. No daemon opens the file under either name. */
export const getMovedPath = ({ dataDir }: Config, stage: 'moving' | 'moved'): string =>
  join(dataDir, `autorizador.${stage}.db`)

/**
 * Throws if the configuration points away from the existing store: one without its idempotency keys would charge
 * retries again.
 */
export function assertStoreLocation(config: Config): void {
  const moveCommand = '"autorizador move-to-postgres"'
  if (existsSync(getMovedPath(config, 'moving'))) {
    throw new Error(`the store's move to PostgreSQL was interrupted; run ${moveCommand} again`)
  }
  const hasSqliteStore = existsSync(getSqlitePath(config))
  if (config.postgres !== undefined && hasSqliteStore) {
    throw new Error(
      `"postgres:" is set, but ${getSqlitePath(config)} holds a SQLite store, whose idempotency keys would be lost. ` +
        `Run ${moveCommand} to move them, or name another dataDir.`,
    )
  }
  if (config.postgres === undefined && !hasSqliteStore && existsSync(getMovedPath(config, 'moved'))) {
    throw new Error(`the store in ${config.dataDir} was moved to PostgreSQL; set "postgres:" to its URL`)
  }
}

export async function openDriver(config: Config, clock: Clock): Promise<Driver> {
  if (config.postgres !== undefined) {
    const { PostgresDriver } = await import('../store/postgres/driver.ts')
    return PostgresDriver.open(config.postgres, clock)
  }
  const { SqliteDriver } = await import('../store/sqlite/driver.ts')
  const { migrateFile } = await import('../store/migrations/sqlite.ts')
  await migrateFile(getSqlitePath(config))
  return new SqliteDriver(getSqlitePath(config), clock, { commitsInThread: true })
}

/** The store and its keyring, for the daemon or for a CLI command. */
export interface OpenStore extends AsyncDisposable {
  store: Store
  keyring: Keyring
}

export async function openStore(
  config: Config,
  clock: Clock = systemClock,
  createDriver = openDriver,
): Promise<OpenStore> {
  const masterKey = readMasterKey(config)
  assertStoreLocation(config)
  if (config.postgres === undefined && !existsSync(getSqlitePath(config))) assertStoreNeverExisted(config)
  const store = new Store(await createDriver(config, clock), clock)
  try {
    if ((await store.queries.findRecord(recordTypes.keyring.name)) === undefined)
      await initializeStore(config, store)
    const keyring = await Keyring.open(store, masterKey)
    writeStoreMarkers(config)
    return { store, keyring, [Symbol.asyncDispose]: () => store.close() }
  } catch (error) {
    await store.close()
    throw error
  }
}

/** Starts the sequence of an empty `store`. Throws if the configured location is known to have held data. */
async function initializeStore(config: Config, store: Store): Promise<void> {
  if (existsSync(getMovedPath(config, 'moved'))) {
    throw new Error(
      `the store in ${config.dataDir} was moved to PostgreSQL, but this database is empty. ` +
        'Correct the "postgres:" URL, or restore a backup.',
    )
  }
  try {
    assertStoreNeverExisted(config)
  } catch (error) {
    // A process that started at the same time may have just created the store and its markers.
    if ((await store.queries.findRecord(recordTypes.keyring.name)) === undefined) throw error
  }
  await store.transact({ records: [recordTypes.counter.name] }, (rows, nowMs) => ({
    result: undefined,
    records: rows.record(recordTypes.counter.name)
      ? []
      : [{ name: recordTypes.counter.name, value: createInitialCounter(nowMs) }],
  }))
}

/** `openStore` would create a store, and an empty store at a mistyped path would look like the real one. */
export function assertStoreExists(config: Config): void {
  assertStoreLocation(config)
  if (config.postgres === undefined && !existsSync(getSqlitePath(config))) {
    assertStoreNeverExisted(config)
    throw new Error(`there is no store in ${config.dataDir}; "client add" or "serve" makes it`)
  }
}

/** The operating-system user, for the audit log. */
export function getCurrentActor(): string {
  try {
    return process.env.SUDO_USER ?? userInfo().username
  } catch {
    // A container may run under an id that has no name.
    return `uid ${process.getuid?.()}`
  }
}
