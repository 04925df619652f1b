import { join } from 'node:path'
import Database from 'better-sqlite3'
import t from 'tap'
import { StoreUnavailableError, schemaVersion } from '../../src/store/driver.ts'
import { operationToRow } from '../../src/store/row-mapper.ts'
import {
  buildOperation,
  createStoreLocation,
  incrementRecord,
  insertOperations,
  postgresServer,
} from '../support/store.ts'

const openStore = async (t) => (await createStoreLocation(t)).open()
const createRange = (count) => Array.from({ length: count }, (_, index) => index + 1)

/** The outcome of each commit from now on. */
function recordCommitOutcomes({ driver }) {
  const outcomes = []
  const commit = driver.commit.bind(driver)
  driver.commit = async (rows) => outcomes[outcomes.push(await commit(rows)) - 1]
  return outcomes
}

const reserveKey = (store, seq, key) =>
  store.transact({ key: ['shop', key] }, ({ existingOperation }) =>
    existingOperation
      ? { result: existingOperation.seq }
      : { result: seq, operations: [buildOperation(seq, { key })] },
  )

/** Adds a follow-up to operation 1 unless it already has three. */
const addFollowUp = (store, seq) =>
  store.transact({ group: 1 }, ({ group }) =>
    group.length > 3
      ? { result: false }
      : { result: true, operations: [buildOperation(seq, { rootSeq: 1 })] },
  )

t.test(
  'the transactions of one event-loop tick share a commit, and another writer then sees it',
  async (t) => {
    const location = await createStoreLocation(t)
    const store = await location.open()
    const commits = recordCommitOutcomes(store)
    const operations = createRange(50).map((seq) => buildOperation(seq))
    await insertOperations(store, ...operations)
    t.same(commits, ['committed'])
    t.strictSame(await (await location.open()).queries.findBySeq(50), {
      ...operations[49],
      version: 1,
      dueAtMs: Math.ceil(operations[49].dueAtMs),
    })
  },
)

t.test(
  'transactions queued during a commit share the next, unless they read rows that it changes',
  async (t) => {
    const store = await openStore(t)
    const { promise: synced, resolve: sync } = Promise.withResolvers()
    const { promise: commitStarted, resolve: signalCommitStarted } = Promise.withResolvers()
    const commit = store.driver.commit.bind(store.driver)
    store.driver.commit = (rows) => {
      signalCommitStarted()
      return synced.then(() => commit(rows))
    }
    const commits = recordCommitOutcomes(store)
    const first = reserveKey(store, 1, 'a')
    await commitStarted
    const later = [reserveKey(store, 2, 'a'), reserveKey(store, 3, 'b'), reserveKey(store, 4, 'c')]
    await store.transact({}, () => ({}))
    sync()
    t.same(await Promise.all([first, ...later]), [1, 1, 3, 4])
    t.same(commits, ['committed', 'committed'])
  },
)

t.test('transactions on one record keep their order under continuous load', async (t) => {
  const store = await openStore(t)
  const counts = []
  const commit = store.driver.commit.bind(store.driver)
  store.driver.commit = async (rows) => {
    if (counts.length < 20) counts.push(incrementRecord(store))
    // An unrelated transaction ensures that there is a next commit, and that the new transaction has been queued.
    if (counts.length < 20) void incrementRecord(store, `unrelated-${counts.length}`)
    await store.transact({}, () => ({}))
    return commit(rows)
  }
  counts.push(incrementRecord(store))
  for (const [index, count] of counts.entries()) t.equal(await count, index + 1)
  t.equal(counts.length, 20)
})

t.test('contention on one record does not delay later transactions', async (t) => {
  const store = await openStore(t)
  let completedCount = 0
  // An immediate commit, so that the contending transactions are queued again on every tick.
  const commit = t.intercept(store.driver, 'commit', { value: async () => 'committed' })
  const contending = createRange(300).map(() => incrementRecord(store).then(() => completedCount++))
  await incrementRecord(store, 'other')
  t.ok(completedCount < 20, `it waited for ${completedCount}`)
  await Promise.all(contending)
  commit.restore()
})

t.test('a transaction that throws after a skipped key lookup runs again with the lookup', async (t) => {
  const location = await createStoreLocation(t)
  await reserveKey(await location.open(), 1, 'old')
  const restarted = await location.open()
  t.equal(
    await restarted.transact({ key: ['shop', 'old'] }, ({ existingOperation }) => ({
      result: existingOperation.seq,
    })),
    1,
  )
})

t.test('a commit that is reported failed but was stored is not made twice', async (t) => {
  const store = await openStore(t)
  const commit = store.driver.commit.bind(store.driver)
  store.driver.commit = async (rows) => {
    store.driver.commit = commit
    await commit(rows)
    throw new Error('the response was lost')
  }
  await Promise.allSettled([reserveKey(store, 1, 'new'), incrementRecord(store)])
  t.same(await store.queries.listRecords(''), [{ name: 'count', value: 1 }])
})

t.test('close completes the transactions in progress, and rejects later ones', async (t) => {
  const location = await createStoreLocation(t)
  const store = await location.open()
  const counts = Promise.all(createRange(3).map(() => incrementRecord(store)))
  await store.close()
  t.same(await counts, [1, 2, 3])
  await t.rejects(insertOperations(store, buildOperation(1)), /the store is unavailable/)
  t.notOk(await (await location.open()).queries.findBySeq(1))
})

t.test('a key that this process has never seen is still found, even on a full disk', async (t) => {
  const location = await createStoreLocation(t)
  await reserveKey(await location.open(), 1, 'old')
  const restarted = await location.open()
  t.same(await Promise.all([reserveKey(restarted, 2, 'old'), reserveKey(restarted, 3, 'new')]), [1, 3])

  const full = await location.open()
  full.driver.commit = () => Promise.reject(new Error('disk full'))
  const rejection = t.rejects(reserveKey(full, 4, 'newer'), /the store is unavailable/)
  t.equal(await reserveKey(full, 5, 'old'), 1)
  await rejection

  const readOnly = await location.open()
  t.equal(
    await readOnly.transact({ key: ['shop', 'old'] }, ({ existingOperation }) => ({
      result: existingOperation?.seq,
    })),
    1,
  )
})

t.test(
  'a transaction with a value that cannot be stored fails alone, and stores none of its rows',
  async (t) => {
    const store = await openStore(t)
    const outcomes = await Promise.allSettled([
      reserveKey(store, 1, 'before'),
      store.transact({ key: ['shop', 'invalid'] }, () => ({
        operations: [buildOperation(2, { key: 'invalid' })],
        records: [{ name: 'count', value: 1n }],
      })),
      reserveKey(store, 3, 'after'),
    ])
    t.match(outcomes, [{ value: 1 }, { reason: TypeError }, { value: 3 }])
    t.equal(await store.queries.findBySeq(2), undefined)
  },
)

t.test('a transaction that throws fails alone', async (t) => {
  const store = await openStore(t)
  const error = new Error('error in a transaction function')
  const throwError = () => {
    throw error
  }
  const outcomes = await Promise.allSettled([
    incrementRecord(store, 'a'),
    store.transact({}, throwError),
    incrementRecord(store, 'b'),
  ])
  t.same(
    outcomes.map(({ value, reason }) => value ?? reason),
    [1, error, 1],
  )
  t.ok(store.isWritable)
})

t.test('transactions of one batch that read the same row are serialized', async (t) => {
  const store = await openStore(t)
  const commits = recordCommitOutcomes(store)
  t.same(
    await Promise.all(createRange(5).map((seq) => reserveKey(store, seq, 'same'))),
    [1, 1, 1, 1, 1],
    'a key',
  )
  t.same(
    await Promise.all([2, 3, 4, 5].map((seq) => addFollowUp(store, seq))),
    [true, true, true, false],
    'a group',
  )
  t.same(await Promise.all(createRange(3).map(() => incrementRecord(store))), [1, 2, 3], 'a record')
  t.notOk(commits.includes('conflict'))
})

t.test('a group is found by any of its operations, with its original first', async (t) => {
  const store = await openStore(t)
  await insertOperations(store, buildOperation(500))
  for (const seq of [900, 7]) {
    await store.transact({ group: 500 }, () => ({ operations: [buildOperation(seq, { rootSeq: 500 })] }))
  }
  const seqs = await store.transact({ group: 900 }, ({ group }) => ({
    result: group.map(({ seq }) => seq),
  }))
  t.same(seqs, [500, 7, 900])
})

t.test('of two conflicting writers, only one commits', async (t) => {
  const location = await createStoreLocation(t)
  const stores = await Promise.all([location.open(), location.open()])
  const commits = stores.map(recordCommitOutcomes)
  await insertOperations(stores[0], buildOperation(1))

  const keys = createRange(100).map((index) => `shared-${index}`)
  const [first, second] = await Promise.all([
    Promise.all(keys.map((key, index) => reserveKey(stores[0], 1000 + index, key))),
    Promise.all(keys.toReversed().map((key, index) => reserveKey(stores[1], 2000 + index, key))),
  ])
  t.same(first, second.toReversed(), 'each key has one operation')

  const allowed = await Promise.all(
    createRange(10).map((index) => addFollowUp(stores[index % 2], 10 + index)),
  )
  t.equal(allowed.filter(Boolean).length, 3, "a group's limit holds")
  t.equal((await stores[1].queries.findFollowUps(1)).length, 3)

  const counts = await Promise.all(createRange(40).map((index) => incrementRecord(stores[index % 2])))
  t.same(
    counts.toSorted((a, b) => a - b),
    createRange(40),
    'no update is lost',
  )
  t.comment(`${commits.flat().filter((outcome) => outcome === 'conflict').length} conflicts`)
})

t.test('a commit with one stale row stores nothing', async (t) => {
  const store = await openStore(t)
  await insertOperations(store, buildOperation(1))
  await incrementRecord(store)
  const stale = {
    'a key that is taken': { operations: [operationToRow(buildOperation(3, { key: 'key-1' }))] },
    'an operation that has changed': { operations: [operationToRow(buildOperation(1, { version: 2 }))] },
    'a record that exists': { records: [['count', 1, null, null, '9']] },
    'a record that has changed': { records: [['count', 3, null, null, '9']] },
    'the deletion of a record that has changed': { records: [['count', 3, null, null, null]] },
  }
  for (const [name, { operations = [], records = [] }] of Object.entries(stale)) {
    const rows = {
      operations: [operationToRow(buildOperation(2)), ...operations],
      records: [['fresh', 1, null, null, '1'], ...records],
    }
    t.equal(await store.driver.commit(rows), 'conflict', name)
  }
  t.notOk(await store.queries.findBySeq(2))
  t.same(await store.queries.listRecords(''), [{ name: 'count', value: 1 }])
})

const completeInFlight = (store, seq, state) =>
  store.transact({ group: seq }, ({ group }) => {
    const operation = group.find((each) => each.seq === seq)
    return operation.state === 'EN_VUELO'
      ? { result: group, operations: [{ ...operation, state }] }
      : { result: operation.state }
  })

t.test('the group of an operation in flight is not read again, and has the stored versions', async (t) => {
  const store = await openStore(t)
  await insertOperations(store, buildOperation(1, { state: 'APROBADA' }))
  await addFollowUp(store, 3)
  await addFollowUp(store, 2)
  const readCalls = t.capture(store.driver, 'read', store.driver.read)
  const commits = recordCommitOutcomes(store)
  const group = await completeInFlight(store, 2, 'APROBADA')
  t.same(
    group.map(({ seq, version }) => [seq, version]),
    [
      [1, 3],
      [2, 1],
      [3, 1],
    ],
  )
  t.same([readCalls(), commits], [[], ['committed']])
})

t.test("a cached group does not overwrite another process's commit", async (t) => {
  const location = await createStoreLocation(t)
  const [store, other] = [await location.open(), await location.open()]
  await insertOperations(store, buildOperation(1))
  await completeInFlight(other, 1, 'INDETERMINADA')
  t.equal(await completeInFlight(store, 1, 'APROBADA'), 'INDETERMINADA')
  t.match(await store.queries.findBySeq(1), { state: 'INDETERMINADA', version: 2 })
})

t.test(
  'a failed commit rejects its writers without quoting its cause, and a later commit restores isWritable',
  async (t) => {
    const store = await openStore(t)
    const failure = Object.assign(new Error('4111111111111111'), { code: 'ENOSPC' })
    const restore = t.intercept(store.driver, 'commit', { value: () => Promise.reject(failure) }).restore
    const [write, read] = await Promise.allSettled([
      incrementRecord(store),
      store.transact({}, () => ({ result: 'read' })),
    ])
    t.type(write.reason, StoreUnavailableError)
    t.equal(write.reason.message, 'the store is unavailable (ENOSPC)')
    t.equal(read.value, 'read')
    t.notOk(store.isWritable)
    restore()
    t.equal(await incrementRecord(store), 1)
    t.ok(store.isWritable)
  },
)

t.test('deleting a record that does not exist affects no other transaction', async (t) => {
  const store = await openStore(t)
  const remove = (name) =>
    store.transact({ records: [name] }, () => ({ records: [{ name, value: undefined }] }))
  await incrementRecord(store, 'there')
  await Promise.all([remove('there'), remove('absent'), incrementRecord(store)])
  t.same(await store.queries.listRecords(''), [{ name: 'count', value: 1 }])
})

t.test('any text round-trips, and sorts by its bytes', async (t) => {
  const store = await openStore(t)
  const texts = ['k\0', 'k\x01', 'k\x01\x01', 'k\n', 'k "{,}\\', "k'?$1", 'k-', 'kB', 'kNULL', 'k_', 'ka']
  await insertOperations(
    store,
    ...texts.map((key, index) => buildOperation(index + 1, { key, reference: `Ñ😀${key}`, traceId: key })),
  )
  const found = await store.queries.findByKeyPrefix('shop', 'k', 100)
  t.strictSame(
    found.map(({ key, reference, traceId }) => [key, reference, traceId]),
    texts.toReversed().map((text) => [text, `Ñ😀${text}`, text]),
  )
  t.same(await Promise.all(texts.map((key) => reserveKey(store, 99, key))), createRange(texts.length))
})

t.test('numbers above 32 bits are read as numbers', async (t) => {
  const store = await openStore(t)
  const seq = 2_000_000_000_000
  await insertOperations(store, buildOperation(seq))
  const { stan } = await store.queries.findBySeq(seq)
  t.strictSame(
    (await store.queries.findByStan(stan)).map((found) => found.seq),
    [seq],
  )
})

t.test('a store from a newer release is rejected', async (t) => {
  const location = await createStoreLocation(t)
  await location.open()
  if (postgresServer) {
    const { runSql } = await import('../postgres/cluster.ts')
    await runSql(location.postgres, 'UPDATE store_format SET version = version + 1')
  } else {
    const database = new Database(join(location.dataDir, 'autorizador.db'))
    database.pragma(`user_version = ${schemaVersion + 1}`)
    database.close()
  }
  await t.rejects(location.open(), /newer release/)
})
