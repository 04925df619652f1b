import { readFileSync, renameSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import t from 'tap'
import { createBackup } from '../../src/app/backup/backup.ts'
import { moveToPostgres } from '../../src/app/backup/move-to-postgres.ts'
import { restoreBackup } from '../../src/app/backup/restore.ts'
import { getMovedPath, openStore } from '../../src/app/open-store.ts'
import { listVisibleFiles } from '../store/support.ts'
import { runCli } from '../support/cli.ts'
import { startScenario } from '../support/scenario.ts'
import { createPostgresDatabase } from '../support/store.ts'
import { runSql } from './cluster.ts'

const key = 'order-0000000000001'

async function startOnSqlite(t) {
  const postgres = await createPostgresDatabase(t)
  const scenario = await startScenario(t, { config: { postgres: undefined } })
  await scenario.closeAdminStore()
  const payment = await scenario.shop.pay({}, key)
  const sqlite = { ...scenario.config }
  async function expectReplayOn(url) {
    scenario.config.postgres = url
    await scenario.start()
    t.equal((await scenario.shop.pay({}, key)).text, payment.text, 'an old key replays')
  }
  return { scenario, payment, sqlite, postgres, shared: { ...sqlite, postgres }, expectReplayOn }
}

t.test('a SQLite store moves whole, and only one of the two is ever served', async (t) => {
  const { scenario, payment, sqlite, postgres, shared, expectReplayOn } = await startOnSqlite(t)
  scenario.simulator.emit('silence', { mti: '0400' })
  scenario.simulator.emit('91', { applied: true })
  const indeterminate = await scenario.shop.pay()
  await t.rejects(moveToPostgres(shared), /daemon is running/)
  await scenario.daemon.stop()
  await t.rejects(moveToPostgres(sqlite), /postgres is missing/)
  await t.rejects(openStore(shared), /keys would be lost.*move-to-postgres/)

  writeFileSync(sqlite.path, JSON.stringify({ ...JSON.parse(readFileSync(sqlite.path, 'utf8')), postgres }))
  t.match(await runCli(['move-to-postgres', '--config', sqlite.path]), {
    code: 0,
    stdout: /^Moved 2 operations/,
  })
  await t.rejects(openStore(sqlite), /was moved to PostgreSQL/)
  await t.rejects(
    openStore({ ...shared, postgres: await createPostgresDatabase(t) }),
    /this database is empty/,
  )
  await t.rejects(moveToPostgres(shared), /already moved/)

  await expectReplayOn(postgres)
  t.equal(
    scenario.simulator.standing((await scenario.waitForState(indeterminate, 'REVERSADA')).rrn),
    0,
    'its pending reversal is sent',
  )
  t.ok((await scenario.shop.refund(payment)).body.stan > indeterminate.body.stan)

  const file = join(dirname(sqlite.path), 'store.backup')
  await scenario.daemon.stop()
  await createBackup(shared, file)
  await restoreBackup(sqlite, file)
  await expectReplayOn(undefined)
})

t.test('a database that holds another store is not changed', async (t) => {
  const { scenario, shared, expectReplayOn } = await startOnSqlite(t)
  await scenario.daemon.stop()
  await (await openStore({ ...shared, dataDir: join(shared.dataDir, 'elsewhere') }))[Symbol.asyncDispose]()
  await t.rejects(moveToPostgres(shared), /already holds a store/)
  await expectReplayOn(undefined)
})

for (const hasCommitted of [false, true]) {
  t.test(
    `a move interrupted ${hasCommitted ? 'after' : 'before'} its commit is finished by another`,
    async (t) => {
      const { scenario, sqlite, postgres, shared, expectReplayOn } = await startOnSqlite(t)
      await scenario.daemon.stop()
      await moveToPostgres(shared)
      renameSync(getMovedPath(shared, 'moved'), getMovedPath(shared, 'moving'))
      if (!hasCommitted) await runSql(postgres, 'DROP SCHEMA public CASCADE; CREATE SCHEMA public')
      for (const config of [sqlite, shared]) await t.rejects(openStore(config), /was interrupted/)
      await moveToPostgres(shared)
      t.same(listVisibleFiles(shared.dataDir), ['autorizador.moved.db', 'daemon.lock'])
      await expectReplayOn(postgres)
    },
  )
}
