import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { dirname, join } from 'node:path'
import Database from 'better-sqlite3'
import pg from 'pg'
import t from 'tap'
import { createBackup } from '../../src/app/backup/backup.ts'
import { moveToPostgres } from '../../src/app/backup/move-to-postgres.ts'
import { restoreBackup } from '../../src/app/backup/restore.ts'
import { openStoreSnapshot } from '../../src/app/backup/store-location.ts'
import { getSqlitePath, openStore } from '../../src/app/open-store.ts'
import { schemaVersion } from '../../src/store/driver.ts'
import { migrateOperationRow } from '../../src/store/migrations/format-2.ts'
import { formatLockKey } from '../../src/store/postgres/schema.ts'
import { readPages } from '../../src/store/snapshot.ts'
import { openFileSnapshot } from '../../src/store/sqlite/snapshot.ts'
import { runCli } from '../support/cli.ts'
import {
  loadFormat1Store,
  writeFormat1Backup,
  writeFormat1Config,
  writeFormat1File,
} from '../support/format-1.ts'
import { postgresServer } from '../support/store.ts'
import { migrateWith, renamingMigration } from './migration-support.ts'

const postgresOnly = { skip: !postgresServer && 'PostgreSQL only' }
const issuers = [{ name: 'main', host: '127.0.0.1', port: 1, confirm: 'inquiry' }]

async function createFormat1Store(t) {
  const config = await writeFormat1Config(t, { issuers })
  await loadFormat1Store(config)
  return config
}

async function readSnapshot(openedSnapshot) {
  await using snapshot = await openedSnapshot
  const pages = await Array.fromAsync(readPages(snapshot))
  const [operations, records] = ['operations', 'records'].map((table) => pages.flatMap((page) => page[table]))
  return { format: snapshot.format, operations, records }
}

const readStore = (config) => readSnapshot(openStoreSnapshot(config))
const original = await readStore(await createFormat1Store(t))
const migrated = { format: schemaVersion, operations: original.operations.map(migrateOperationRow) }

async function assertMigrated(t, config) {
  const { format, operations } = await readStore(config)
  t.strictSame({ format, operations }, migrated)
}

/** Opens the store as a node of release 0.1.0 does. Returns a function that closes the connection. */
async function connectAsOldNode(config) {
  if (config.postgres === undefined) {
    const database = new Database(getSqlitePath(config))
    database.pragma('user_version')
    return () => database.close()
  }
  const client = new pg.Client(config.postgres)
  await client.connect()
  await client.query(`SELECT pg_advisory_lock_shared(${formatLockKey('use')})`)
  return () => client.end()
}

t.test('commands that start together migrate the store once', async (t) => {
  const config = await createFormat1Store(t)
  const results = await Promise.all([1, 2, 3].map(() => runCli(['client', 'list', '--config', config.path])))
  for (const result of results) t.match(result, { code: 0, stdout: /shop/ })
  await assertMigrated(t, config)
})

t.test('an interrupted migration changes nothing, and the next one rewrites the rows', async (t) => {
  const config = await createFormat1Store(t)
  const child = spawn(
    process.execPath,
    [join(import.meta.dirname, 'interrupted-migration.ts'), config.path],
    {
      env: { ...process.env, NODE_OPTIONS: '' },
      stdio: 'inherit',
    },
  )
  t.same(await once(child, 'close'), [null, 'SIGKILL'])
  t.strictSame(await readStore(config), original)

  await migrateWith(config, renamingMigration)
  await migrateWith(config, renamingMigration)
  t.strictSame(await readStore(config), {
    format: schemaVersion,
    operations: original.operations.map(renamingMigration.migrateOperationRow),
    records: original.records.map(renamingMigration.migrateRecordRow).filter((row) => row[4] !== null),
  })
})

t.test('a store that an older node has open is not migrated, and is backed up in format 1', async (t) => {
  const config = await createFormat1Store(t)
  const disconnect = await connectAsOldNode(config)
  await t.rejects(openStore(config), /older release has it open/)
  const backupPath = join(dirname(config.path), 'store.backup')
  await createBackup(config, backupPath)
  await disconnect()
  t.strictSame(await readStore(config), original)
  t.has(await readSnapshot(openFileSnapshot(backupPath, 'shared')), {
    format: 1,
    operations: original.operations,
  })
})

t.test('an older node that reconnects after the migration cannot commit', postgresOnly, async (t) => {
  const config = await createFormat1Store(t)
  await migrateWith(config)
  const { runSql } = await import('../postgres/cluster.ts')
  const format1Commit = 'INSERT INTO writers (id, last_commit) VALUES (gen_random_uuid(), 1)'
  await t.rejects(runSql(config.postgres, format1Commit), { code: '23502' })
})

t.test('restore migrates a format-1 backup', async (t) => {
  const config = await writeFormat1Config(t, { issuers })
  const backupPath = join(dirname(config.path), 'store.backup')
  writeFormat1Backup(backupPath)
  await restoreBackup(config, backupPath)
  await assertMigrated(t, config)
})

t.test('move-to-postgres migrates a format-1 file', postgresOnly, async (t) => {
  const config = await writeFormat1Config(t, { issuers })
  writeFormat1File(getSqlitePath(config))
  await moveToPostgres(config)
  await assertMigrated(t, config)
})
