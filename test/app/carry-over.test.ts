import { readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import t from 'tap'
import { ConsoleUsers } from '../../src/admin/console-users.ts'
import { listLostPeriodProblems, markPeriodReconciled } from '../../src/admin/lost-periods.ts'
import { createBackup } from '../../src/app/backup/backup.ts'
import { restoreBackup } from '../../src/app/backup/restore.ts'
import { getSqlitePath, openStore } from '../../src/app/open-store.ts'
import { rotateKeyFile } from '../../src/app/rotate-key-file.ts'
import { deleteStore } from '../store/support.ts'
import { runCli } from '../support/cli.ts'
import { loadFormat1Store, writeFormat1Backup, writeFormat1Config } from '../support/format-1.ts'
import { createMerchant, startScenario } from '../support/scenario.ts'
import { buildOperation, insertOperations, postgresServer } from '../support/store.ts'

const sqliteOnly = { skip: postgresServer && 'SQLite only' }
const key = 'order-after-the-backup'

async function writeBackup(config, name = 'store.backup') {
  const path = join(dirname(config.path), name)
  await createBackup(config, path)
  return path
}

async function stopScenario(scenario) {
  await scenario.daemon.stop()
  await scenario.closeAdminStore()
}

t.test('restore carries over keys, pending reversals, revocations and a key rotation', async (t) => {
  const scenario = await startScenario(t)
  const { config, simulator, shop } = scenario
  await new ConsoleUsers(scenario.gateway.store).add('removed', 'test')
  const refunded = await shop.pay()
  const backupPath = await writeBackup(config)

  const { oldKeyFile } = await rotateKeyFile(config)
  await scenario.daemon.stop()
  await scenario.start()
  await shop.refund(refunded)
  const paid = await shop.pay({}, key)
  simulator.emit('lost-reversal', { count: Number.POSITIVE_INFINITY })
  simulator.emit('91', { applied: true })
  const indeterminate = await shop.pay()
  await new ConsoleUsers(scenario.gateway.store).remove('removed', 'test')
  const { apiKey } = await scenario.admin.rotateKey('shop', 0)
  await stopScenario(scenario)

  await t.rejects(restoreBackup({ ...config, masterKeyFile: oldKeyFile }, backupPath), /need the current key/)
  const { stdout } = await runCli(['restore', backupPath, '--json', '--config', config.path])
  t.hasStrict(JSON.parse(stdout), { operations: 4, carriedOver: 4, lost: null })
  simulator.clearFaults()
  await scenario.start()
  const { store } = scenario.gateway
  const shopWithNewKey = createMerchant(scenario.url, apiKey)
  t.equal((await shop.pay()).status, 401, 'the revoked API key stays revoked')
  t.equal((await shopWithNewKey.pay({}, key)).text, paid.text)
  t.equal((await shopWithNewKey.get(refunded)).estado, 'DEVUELTA')
  t.equal(simulator.standing((await scenario.waitForState(indeterminate, 'REVERSADA')).rrn), 0)
  t.same(await new ConsoleUsers(store).list(), [])
  t.same(await listLostPeriodProblems(store, ['main']), [])
})

t.test('two histories of one store are both kept, even where they used one key', async (t) => {
  const scenario = await startScenario(t)
  const { config, shop } = scenario
  const olderBackup = await writeBackup(config, 'older.backup')
  const first = await shop.pay({}, key)
  const newerBackup = await writeBackup(config, 'newer.backup')
  await stopScenario(scenario)
  await deleteStore(config)
  await restoreBackup(config, olderBackup)
  await scenario.start()
  const second = await shop.pay({}, key)
  await scenario.daemon.stop()

  t.match(await restoreBackup(config, newerBackup), { operations: 2, carriedOver: 1, lost: { from: String } })
  await scenario.start()
  t.equal((await shop.pay({}, key)).text, first.text)
  t.equal((await shop.get(second)).estado, 'APROBADA')
})

t.test('the rows of an unrelated store are not carried over', async (t) => {
  const [scenario, other] = [await startScenario(t), await startScenario(t)]
  await scenario.shop.pay()
  await stopScenario(scenario)
  const config = { ...scenario.config, masterKeyFile: join(dirname(other.configPath), 'master.key') }
  const restored = await restoreBackup(config, await writeBackup(other.config))
  t.hasStrict(restored, { operations: 0, carriedOver: 0 })
  t.ok(restored.lost && restored.kept)
})

t.test('a format-1 backup is restored over its format-1 store', async (t) => {
  const issuers = [{ name: 'main', host: '127.0.0.1', port: 1, confirm: 'inquiry' }]
  const config = await writeFormat1Config(t, { issuers })
  await loadFormat1Store(config)
  const backupPath = join(dirname(config.path), 'store.backup')
  writeFormat1Backup(backupPath)
  t.hasStrict(await restoreBackup(config, backupPath), { carriedOver: 0, lost: null })
})

const pageBytes = 4096
const corruptions = {
  'a zeroed page': (bytes, offset) => bytes.fill(0, offset, offset + pageBytes),
  truncation: (bytes) => bytes.subarray(0, bytes.length - 3 * pageBytes),
}

for (const [name, corrupt] of Object.entries(corruptions)) {
  t.test(`after ${name}, only the unreadable rows are lost`, sqliteOnly, async (t) => {
    const scenario = await startScenario(t)
    const { config, gateway } = scenario
    const backupPath = await writeBackup(config)
    const operations = Array.from({ length: 3000 }, (_, index) =>
      buildOperation(1 + index * 7, { state: 'APROBADA', dueAtMs: null }),
    )
    await insertOperations(gateway.store, ...operations)
    await stopScenario(scenario)
    const bytes = readFileSync(getSqlitePath(config))
    const offset = Math.floor(bytes.indexOf(operations[1500].id) / pageBytes) * pageBytes
    writeFileSync(getSqlitePath(config), corrupt(bytes, offset))

    const { carriedOver, lost } = await restoreBackup(config, backupPath)
    // A page holds fewer than 30 of these rows.
    t.ok(carriedOver > 3000 - 90 && carriedOver < 3000, `${carriedOver} of 3000`)
    t.ok(lost)
  })
}

t.test('a lost period is reported until statements of every issuer cover it', async (t) => {
  const scenario = await startScenario(t)
  const { config } = scenario
  const backupPath = await writeBackup(config)
  await scenario.shop.pay()
  await stopScenario(scenario)
  await deleteStore(config)
  const { lost } = await restoreBackup(config, backupPath)
  const [fromMs, toMs] = [Date.parse(lost.from), Date.parse(lost.to)]
  await using opened = await openStore(config)
  const listWarnings = async () =>
    (await listLostPeriodProblems(opened.store, ['main', 'second'])).map(([, text]) => text)
  const markSecond = (period) => markPeriodReconciled({ ...opened, actor: 'test' }, 'second', period)

  const statementPath = join(dirname(config.path), 'statement.csv')
  writeFileSync(statementPath, scenario.simulator.statement())
  const reconcile = [
    'reconcile',
    statementPath,
    '--from',
    lost.from,
    '--to',
    lost.to,
    '--config',
    config.path,
  ]
  const getStatusText = async () => (await runCli(['status', '--config', config.path])).stdout
  t.match(await getStatusText(), `lost the period from ${lost.from} to ${lost.to}`)
  await runCli(reconcile)
  t.equal((await listWarnings()).length, 2, 'a dry run changes nothing')
  t.match(await runCli([...reconcile, '--apply']), { code: 1, stdout: /Differences: 1/ })
  t.notMatch(await getStatusText(), 'lost the period')
  await markSecond({ fromMs: fromMs + 1, toMs })
  t.match(await listWarnings(), { length: 1, 0: /not reconciled with second/ })
  await markSecond({ fromMs: 0, toMs: fromMs + 1 })
  t.same(await listWarnings(), [])
})
