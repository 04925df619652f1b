import { existsSync } from 'node:fs'
import { sep } from 'node:path'
import type { Config } from '../../config/load-config.ts'
import { recordTypes } from '../../store/record-types.ts'
import { writeStoreFile } from '../../store/sqlite/snapshot.ts'
import { assertStoreLocation } from '../open-store.ts'
import { copyRows } from './copy-rows.ts'
import { openStoreSnapshot } from './store-location.ts'

export interface BackupResult {
  file: string
  takenAt: string
  operations: number
}

export async function createBackup(config: Config, file: string): Promise<BackupResult> {
  const assertFileIsNew = (): void => {
    if (existsSync(file)) throw new Error(`${file} already exists; name a new file`)
  }
  if (file.endsWith(sep)) throw new Error(`${file} is a directory; name a new file in it`)
  assertFileIsNew()
  assertStoreLocation(config)
  await using snapshot = await openStoreSnapshot(config)
  if (snapshot === undefined) throw new Error(`there is no store to back up where ${config.path} points`)
  const result = { file, takenAt: new Date(snapshot.atMs).toISOString(), operations: 0 }
  const pages = copyRows(
    snapshot,
    ({ operationCount, sha256 }) => {
      result.operations = operationCount
      return [{ name: recordTypes.backupManifest.name, value: { takenAtMs: snapshot.atMs, sha256 } }]
    },
    { keepsFormat: true },
  )
  // The backup keeps the store's format, so the release that wrote the store can restore it.
  await writeStoreFile(file, pages, assertFileIsNew, snapshot.format)
  return result
}
