import { createBackup } from '../../app/backup/backup.ts'
import { moveToPostgres } from '../../app/backup/move-to-postgres.ts'
import { advanceCounters, type DataLoss, restoreBackup } from '../../app/backup/restore.ts'
import { loadConfig } from '../../config/load-config.ts'
import type { ConfigOptions } from '../options.ts'
import { printResult } from '../output.ts'

export async function backupCommand(file: string, { config, json }: ConfigOptions): Promise<void> {
  const backupResult = await createBackup(loadConfig(config), file)
  printResult(json, backupResult, () => [
    `Wrote ${file}: ${formatOperationCount(backupResult.operations)}, as of ${backupResult.takenAt}.`,
    'It opens only with the current master key. Keep a copy of that key, apart from the backup.',
  ])
}

export async function restoreCommand(file: string, { config, json }: ConfigOptions): Promise<void> {
  const restored = await restoreBackup(loadConfig(config), file)
  printResult(json, restored, () => [
    `Restored ${formatOperationCount(restored.operations)} from ${file}.`,
    ...(restored.carriedOver === 0
      ? []
      : [`Carried over from the store that it replaced: ${formatOperationCount(restored.carriedOver)}.`]),
    ...(restored.kept === null ? [] : [`The store that it replaced is kept in ${restored.kept}.`]),
    ...formatDataLoss(restored, config),
  ])
}

export async function advanceCountersCommand({ config, json }: ConfigOptions): Promise<void> {
  const loss = await advanceCounters(loadConfig(config))
  printResult(json, loss, () => formatDataLoss(loss, config))
}

export async function moveToPostgresCommand({ config, json }: ConfigOptions): Promise<void> {
  const moved = await moveToPostgres(loadConfig(config))
  printResult(json, moved, () => [
    `Moved ${formatOperationCount(moved.operations)} into PostgreSQL, with every client, key and pending reversal.`,
    `The SQLite file is now ${moved.kept}, which is never served.`,
  ])
}

function formatDataLoss({ lost, inFlight }: DataLoss, config: string): string[] {
  if (lost === null)
    return ['Nothing was lost: the replaced store was readable, and all its changes are kept.']
  const inFlightLines = [
    `In flight at its start, and so to be reversed even if approved since: ${formatOperationCount(inFlight.length)}.`,
    ...inFlight.map((id) => `  ${id}`),
  ]
  return [
    `Lost period: ${lost.from} to ${lost.to}. STANs and RRNs have moved past it.`,
    'A key of that period that the store lacks would be charged again. Check changes made to clients in it.',
    "Reconcile it with the issuer's statement:",
    `  autorizador reconcile STATEMENT.csv --from ${lost.from} --to ${lost.to} --apply --config ${config}`,
    ...(inFlight.length === 0 ? [] : inFlightLines),
  ]
}

const formatOperationCount = (operationCount: number): string =>
  `${operationCount} operation${operationCount === 1 ? '' : 's'}`
