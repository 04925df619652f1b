import { existsSync } from 'node:fs'
import { type Config, createConfigError } from '../../config/load-config.ts'
import { createAuditRecord } from '../../store/audit-log.ts'
import { openFileSnapshot, renameDurably } from '../../store/sqlite/snapshot.ts'
import { getCurrentActor, getMovedPath, getSqlitePath } from '../open-store.ts'
import { copyRows } from './copy-rows.ts'
import { acquireDaemonLock, getStoreId, openDestination } from './store-location.ts'

export interface MoveResult {
  operations: number
  /** The SQLite file, under a name that no daemon opens. */
  kept: string
}

/** The file is renamed before the database commits, so the two copies can never both be served. */
export async function moveToPostgres(config: Config): Promise<MoveResult> {
  if (config.postgres === undefined) {
    throw createConfigError(config, 'postgres', 'is missing; give the URL of the empty database to move into')
  }
  const [movingPath, movedPath] = [getMovedPath(config, 'moving'), getMovedPath(config, 'moved')]
  using _daemonLock = acquireDaemonLock(config)
  const path = existsSync(movingPath) ? movingPath : getSqlitePath(config)
  await using source = openFileSnapshot(path, 'exclusive')
  if (source === undefined) {
    throw new Error(
      `${config.dataDir} holds no SQLite store${existsSync(movedPath) ? '; it was already moved' : ''}`,
    )
  }
  const storeId = await getStoreId(config, source)
  const [[operations] = [0]] = await source.query<[number]>('SELECT count(*) FROM operations', [])
  await using destination = await openDestination(config)
  const { current } = destination

  if (current === undefined) {
    const entry = { actor: getCurrentActor(), action: 'move-to-postgres', subject: getSqlitePath(config) }
    await destination.replace(
      copyRows(source, () => {
        renameDurably(path, movingPath)
        return [createAuditRecord({ ...entry, details: { operations } }, destination.nowMs())]
      }),
    )
  } else if (path !== movingPath || (await getStoreId(config, current)) !== storeId) {
    throw new Error('that database already holds a store; nothing was changed. Move into an empty one.')
  }
  renameDurably(movingPath, movedPath)
  return { operations, kept: movedPath }
}
