import { readdirSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import Database from 'better-sqlite3'
import t from 'tap'
import { schemaVersion } from '../../src/store/driver.ts'
import { createStoreLocation, incrementRecord } from '../support/store.ts'

const megabyte = 2 ** 20

/** A store, and another connection to its file, as an operator's command would have. */
async function openWithSecondConnection(t) {
  const { dataDir, open } = await createStoreLocation(t)
  const store = await open({ postgres: undefined })
  const other = new Database(join(dataDir, 'autorizador.db'))
  t.teardown(() => other.close())
  return { dataDir, store, other }
}

t.test('the store files are accessible only to their owner', async (t) => {
  const { dataDir, store } = await openWithSecondConnection(t)
  await incrementRecord(store)
  const getFileMode = (name) => (statSync(join(dataDir, name)).mode & 0o777).toString(8)
  t.equal(getFileMode('.'), '700')
  t.same(readdirSync(dataDir).map(getFileMode), ['600', '600', '600'])
})

t.test('a thread that cannot start fails its commit, and the next commit gets another', async (t) => {
  const { store, other } = await openWithSecondConnection(t)
  other.pragma(`user_version = ${schemaVersion + 1}`)
  await t.rejects(incrementRecord(store), /the store is unavailable/)
  other.pragma(`user_version = ${schemaVersion}`)
  t.equal(await incrementRecord(store), 1)
})

t.test('a commit waits for a write lock, and times out if the lock is not released', async (t) => {
  const { store, other } = await openWithSecondConnection(t)
  other.exec('BEGIN IMMEDIATE')
  await t.rejects(incrementRecord(store), /SQLITE_BUSY/)
  const waiting = incrementRecord(store)
  await store.transact({}, () => ({}))
  other.exec('COMMIT')
  t.equal(await waiting, 1)
})

for (const rowCount of [1, 2]) {
  t.test(`a commit of ${rowCount} row(s) fails once the WAL has been deleted`, async (t) => {
    const { dataDir, store } = await openWithSecondConnection(t)
    for (let count = 0; count < 20; count++) await incrementRecord(store)
    rmSync(join(dataDir, 'autorizador.db-wal'))
    const records = Array.from({ length: rowCount }, (_, index) => ({ name: `new/${index}`, value: index }))
    await t.rejects(
      store.transact({}, () => ({ records })),
      /autorizador.db-wal was deleted or replaced/,
    )
  })
}

t.test('the WAL shrinks again after a long read has made it grow', async (t) => {
  const { dataDir, store, other } = await openWithSecondConnection(t)
  const getWalBytes = () => statSync(join(dataDir, 'autorizador.db-wal')).size
  await incrementRecord(store)
  other.exec('BEGIN; SELECT count(*) FROM records')
  for (let index = 0; getWalBytes() < 140 * megabyte; index++) {
    const value = String(index % 10).repeat(10 * megabyte)
    await store.transact({ records: ['large'] }, () => ({ records: [{ name: 'large', value }] }))
  }
  other.exec('COMMIT')
  // The checkpoint is on its own thread, so it takes an unknown number of commits.
  for (let commitCount = 0; commitCount < 20_000 && getWalBytes() > 128 * megabyte; commitCount++)
    await incrementRecord(store)
  t.ok(getWalBytes() <= 128 * megabyte, `${getWalBytes()} bytes`)
})
