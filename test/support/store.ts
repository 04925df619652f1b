import { join } from 'node:path'
import { openDriver } from '../../src/app/open-store.ts'
import { createOperation } from '../../src/gateway/create-operation.ts'
import { systemClock } from '../../src/runtime/clock.ts'
import { Store } from '../../src/store/store.ts'
import { createTemporaryDirectory } from './temporary-directory.ts'

/** Set by `npm run test:postgres`. */
export const postgresServer = process.env.AUTORIZADOR_TEST_POSTGRES || undefined

/** On PostgreSQL, returns the URL of an empty database that is dropped when `t` ends. */
export async function createPostgresDatabase(t) {
  if (postgresServer === undefined) return undefined
  const { dropDatabase, newDatabase } = await import('../postgres/cluster.ts')
  const url = await newDatabase(postgresServer)
  t.teardown(() => dropDatabase(postgresServer, url))
  return url
}

/** Creates the location of an empty store. Each `open` returns an independent writer, like another process. */
export async function createStoreLocation(t, url = undefined) {
  const dataDir = createTemporaryDirectory(t)
  const config = { dataDir: join(dataDir, 'data'), postgres: url ?? (await createPostgresDatabase(t)) }
  async function open({ clock = systemClock, ...changes } = {}) {
    const store = new Store(await openDriver({ ...config, ...changes }, clock), clock)
    t.teardown(() => store.close())
    return store
  }
  return { ...config, open }
}

/** A new operation in flight. */
export function buildOperation(seq, changes = {}) {
  const context = { client: { name: 'shop' }, key: `key-${seq}`, channel: 'json', traceId: 'trace' }
  const input = {
    context: { ...context, arrivedAtMs: 0, deadlineAtMs: 0 },
    command: { kind: 'COMPRA', amountMinor: 100, currency: '928' },
    fingerprint: '2.fingerprint',
    seq,
    // With no queueing time, operations are dated in creation order.
    clock: { ...systemClock, monotonicMs: () => 0 },
  }
  return { ...createOperation(input, undefined, Date.now()), issuer: 'main', ...changes }
}

export const insertOperations = (store, ...operations) =>
  Promise.all(operations.map((operation) => store.transact({}, () => ({ operations: [operation] }))))

/** Increments the record `name`, and returns its new value. */
export const incrementRecord = (store, name = 'count') =>
  store.transact({ records: [name] }, (rows) => {
    const value = (rows.record(name)?.value ?? 0) + 1
    return { result: value, records: [{ name, value }] }
  })

/** Blocks each commit that has an operation until `released` resolves. `held` resolves at the first. */
export function holdOperationCommits({ driver }) {
  const commit = driver.commit.bind(driver)
  const [held, released] = [Promise.withResolvers(), Promise.withResolvers()]
  driver.commit = async (rows) => {
    if (rows.operations.length > 0) {
      held.resolve()
      await released.promise
    }
    return commit(rows)
  }
  return { held, released }
}
