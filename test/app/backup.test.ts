import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import Database from 'better-sqlite3'
import t from 'tap'
import { createBackup } from '../../src/app/backup/backup.ts'
import { advanceCounters, restoreBackup } from '../../src/app/backup/restore.ts'
import { getSqlitePath, openStore } from '../../src/app/open-store.ts'
import { loadConfig } from '../../src/config/load-config.ts'
import { parseRrnSeq } from '../../src/domain/identifiers.ts'
import { deleteStore, listVisibleFiles } from '../store/support.ts'
import { runCli } from '../support/cli.ts'
import { startScenario, writeConfig } from '../support/scenario.ts'
import { buildOperation, insertOperations, postgresServer } from '../support/store.ts'

const sqliteOnly = { skip: postgresServer && 'SQLite only' }
const key = 'order-0000000000001'

/** One payment before a backup and one after it, with the daemon still running. */
async function startWithBackup(t) {
  const scenario = await startScenario(t)
  await scenario.closeAdminStore()
  const directory = dirname(scenario.configPath)
  const file = join(directory, 'store.backup')
  const before = await scenario.shop.pay({}, key)
  const backupResult = await createBackup(scenario.config, file)
  const after = await scenario.shop.pay()
  return { scenario, config: scenario.config, directory, file, backupResult, before, after }
}

async function assertRestored(t, { scenario, before, after }, { isCarriedOver = false } = {}) {
  await scenario.start()
  t.equal((await scenario.shop.pay({}, key)).text, before.text, 'an old key replays')
  t.has(await scenario.shop.get(after), isCarriedOver ? { estado: 'APROBADA' } : { codigo: 'NO_ENCONTRADA' })
  const next = await scenario.shop.pay()
  t.ok(parseRrnSeq(next.body.rrn) > parseRrnSeq(after.body.rrn), 'the sequence has advanced')
  t.equal((await scenario.shop.reverse(before)).status, 200, 'its card still decrypts')
}

t.test('backup and restore, from the command line', async (t) => {
  const context = await startWithBackup(t)
  const { scenario, file, backupResult } = context
  t.match(backupResult, { operations: 1 })
  t.equal(statSync(file).mode & 0o777, 0o600)
  const runCommand = (...args) => runCli([...args, '--config', scenario.configPath])

  t.match(await runCommand('backup', file), { code: 1, stderr: /already exists/ })
  await t.rejects(createBackup(scenario.config, `${file}s/`), /is a directory/)
  t.match(await runCommand('backup', `${file}.2`), { code: 0, stdout: /2 operations/ })
  t.match(await runCommand('restore', file), { code: 1, stderr: /daemon .*running.*stop/ })
  await scenario.daemon.stop()
  await deleteStore(scenario.config)
  const { code, stdout } = await runCommand('restore', file)
  t.equal(code, 0)
  t.match(stdout, `Lost period: ${backupResult.takenAt} to `)
  t.match(stdout, `reconcile STATEMENT.csv --from ${backupResult.takenAt}`)
  await assertRestored(t, context)
  const audit = await scenario.gateway.store.queries.listRecords('audit/')
  t.match(audit.at(-1).value, { action: 'restore', subject: file, details: { from: backupResult.takenAt } })
})

t.test('the replaced store is kept', async (t) => {
  const { scenario, config, file } = await startWithBackup(t)
  await scenario.daemon.stop()
  const { kept } = await restoreBackup(config, file)
  if (postgresServer) {
    const { runSql } = await import('../postgres/cluster.ts')
    t.equal((await runSql(config.postgres, `TABLE ${kept.split(' ').at(-1)}.operations`)).length, 2)
  } else {
    t.match(await restoreBackup(config, kept), { operations: 2 }, 'and can be restored')
    await t.rejects(restoreBackup(config, getSqlitePath(config)), /the store itself.*advance-counters/)
  }
})

t.test('the sequence advances when the previous store is deleted', async (t) => {
  const context = await startWithBackup(t)
  await context.scenario.daemon.stop()
  await deleteStore(context.config)
  t.match(await restoreBackup(context.config, context.file), { kept: null })
  await assertRestored(t, context)
})

t.test('a corrupt store is replaced, and its WAL is moved with it', sqliteOnly, async (t) => {
  const context = await startWithBackup(t)
  const path = getSqlitePath(context.config)
  const wal = readFileSync(`${path}-wal`)
  await context.scenario.daemon.stop()
  rmSync(path)
  writeFileSync(`${path}-wal`, wal)
  await restoreBackup(context.config, context.file)
  t.notOk(existsSync(`${path}-wal`))
  writeFileSync(path, 'not a database'.repeat(1000))
  const { kept } = await restoreBackup(context.config, context.file)
  t.match(readFileSync(kept, 'latin1'), /^not a database/)
  await assertRestored(t, context)
})

t.test('a bad file or the wrong key changes nothing', async (t) => {
  const { scenario, config, directory, file, before, after } = await startWithBackup(t)
  await scenario.daemon.stop()
  const validBytes = readFileSync(file)
  const invalidFiles = {
    empty: '',
    text: 'rrn,amount\n'.repeat(100),
    truncated: validBytes.subarray(0, validBytes.length - 8192),
    'one changed byte': Buffer.from(validBytes).fill(
      '!',
      validBytes.indexOf(before.body.traceId),
      validBytes.indexOf(before.body.traceId) + 1,
    ),
  }
  for (const [name, content] of Object.entries(invalidFiles)) {
    writeFileSync(join(directory, 'bad'), content)
    await t.rejects(restoreBackup(config, join(directory, 'bad')), /is damaged, or is no backup/, name)
  }
  await t.rejects(restoreBackup(config, join(directory, 'missing')), /no file/)
  await t.rejects(restoreBackup(config, directory), /no file/)
  writeFileSync(join(directory, 'other.key'), 'ab'.repeat(32))
  await t.rejects(
    restoreBackup({ ...config, masterKeyFile: 'other.key' }, file),
    /wrong master key.*when it was made/,
  )

  if (!postgresServer) t.same(listVisibleFiles(config.dataDir), ['autorizador.db', 'daemon.lock'])
  await scenario.start()
  t.equal((await scenario.shop.get(after)).estado, 'APROBADA')
})

t.test('a restore that is killed halfway loses nothing, and can be run again', async (t) => {
  const context = await startWithBackup(t)
  const { scenario, config, file, after } = context
  await scenario.daemon.stop()
  const crashingProcess = spawn(
    process.execPath,
    [join(import.meta.dirname, 'interrupted-restore.ts'), config.path, file],
    {
      env: { ...process.env, NODE_OPTIONS: '' },
      stdio: 'inherit',
    },
  )
  t.same(await once(crashingProcess, 'close'), [null, 'SIGKILL'])
  await scenario.start()
  t.equal((await scenario.shop.get(after)).estado, 'APROBADA')
  await scenario.daemon.stop()
  await restoreBackup(config, file)
  await assertRestored(t, context, { isCarriedOver: true })
})

t.test('a backup is a consistent snapshot, and restore lists its operations in flight', async (t) => {
  const issuers = [{ name: 'main', host: '127.0.0.1', port: 1, confirm: 'inquiry' }]
  const config = loadConfig(await writeConfig(t, { issuers }))
  const file = join(dirname(config.path), 'store.backup')
  await t.rejects(createBackup(config, file), /no store/)

  const opened = await openStore(config)
  const approved = Array.from({ length: 9000 }, (_, index) =>
    buildOperation(index + 2, { state: 'APROBADA' }),
  )
  const inFlight = buildOperation(1)
  await insertOperations(opened.store, inFlight, ...approved)
  // Each commit adds an operation and counts it in a record, which is copied last.
  let isCopying = true
  const writing = (async () => {
    for (let count = 1; isCopying; count++) {
      await opened.store.transact({ records: ['added'] }, () => ({
        operations: [buildOperation(10_000 + count, { state: 'APROBADA' })],
        records: [{ name: 'added', value: count }],
      }))
    }
  })()
  const backupResult = JSON.parse((await runCli(['backup', file, '--json', '--config', config.path])).stdout)
  isCopying = false
  await writing
  await opened[Symbol.asyncDispose]()
  await deleteStore(config)

  t.match(await restoreBackup(config, file), { operations: backupResult.operations, inFlight: [inFlight.id] })
  await using restored = await openStore(config)
  t.equal((await restored.store.queries.findRecord('added')).value, backupResult.operations - 9001)
})

t.test('advance-counters advances the sequence of a store that other tools restored', async (t) => {
  const { scenario, config, after } = await startWithBackup(t)
  await t.rejects(advanceCounters(config), /daemon .*running/)
  await scenario.daemon.stop()
  t.match(await runCli(['advance-counters', '--config', config.path]), { code: 0, stdout: /^Lost period/ })
  await scenario.start()
  t.ok(parseRrnSeq((await scenario.shop.pay()).body.rrn) > parseRrnSeq(after.body.rrn) + 999_999)
})

t.test("a backup replaces a newer release's store, which is kept", sqliteOnly, async (t) => {
  const context = await startWithBackup(t)
  const { scenario, config, file } = context
  await scenario.daemon.stop()
  const upgraded = new Database(getSqlitePath(config))
  upgraded.pragma('user_version = 99')
  upgraded.close()
  const { kept } = await restoreBackup(config, file)
  await t.rejects(restoreBackup(config, kept), /newer release/)
  await assertRestored(t, context)
})
