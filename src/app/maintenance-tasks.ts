import type { Config } from '../config/load-config.ts'
import { readMasterKey } from '../config/master-key.ts'
import type { Gateway } from '../gateway/gateway.ts'
import { CardRetention } from '../gateway/tasks/card-retention.ts'
import { Reencryption } from '../gateway/tasks/reencryption.ts'
import { type Logger, withRateLimit } from '../runtime/logger.ts'
import { startPeriodicTask } from '../runtime/periodic-task.ts'
import { serializeError } from '../runtime/serialize-error.ts'
import { activateNewestGeneration } from '../security/key-rotation.ts'
import { unwrapKeys } from '../security/keyring.ts'
import { recordTypes } from '../store/record-types.ts'
import { pruneWebhookEvents } from '../webhooks/event-log.ts'
import { pruneLatePostings, pruneShedMessages } from './record-retention.ts'

export const defaultRetentionDays = 400
const intervalsMs = { keys: 1000, cards: 60_000, deferredCards: 3_600_000, records: 600_000 }

/** Starts the tasks that apply key rotations, re-encrypt stored values, and enforce the retention periods. */
export function startMaintenanceTasks(
  getConfig: () => Config,
  gateway: Gateway,
  daemonLog: Logger,
): AsyncDisposable {
  const { store, operations, keyring, clock } = gateway
  const log = withRateLimit(daemonLog, clock)
  const abortController = new AbortController()
  const retentionDays = getConfig().cardRetentionDays ?? defaultRetentionDays
  const retention = new CardRetention({
    store,
    operations,
    clock,
    retentionDays,
    signal: abortController.signal,
  })
  const reencryption = new Reencryption({
    store,
    operations,
    keyring,
    clock,
    log,
    signal: abortController.signal,
  })
  const onError = (error: unknown): void => log.error(serializeError(error), 'maintenance task failed')
  const pruneRecords = async (): Promise<void> => {
    const { signal } = abortController
    for (const { name } of gateway.clients.listAll()) await pruneWebhookEvents(store, name, signal)
    for (const { name } of gateway.issuers) await pruneLatePostings({ store, clock, signal }, name)
    await pruneShedMessages({ store, clock, signal })
  }
  const tasks = [
    startPeriodicTask(clock, intervalsMs.records, pruneRecords, onError),
    startPeriodicTask(clock, intervalsMs.keys, () => applyKeyRotation(getConfig(), gateway, log), onError),
    startPeriodicTask(clock, intervalsMs.keys, () => keyring.refreshEpoch(store), onError),
    startPeriodicTask(clock, intervalsMs.keys, () => reencryption.runPass(), onError),
    startPeriodicTask(clock, intervalsMs.cards, () => retention.sweep(), onError),
    startPeriodicTask(clock, intervalsMs.deferredCards, () => retention.sweepDeferred(), onError),
  ]
  return {
    async [Symbol.asyncDispose]() {
      abortController.abort()
      await Promise.all(tasks.map((task) => task.stop()))
    },
  }
}

/** Rejects unless the master key that `config` names opens the store, as it must at the next start. */
export async function assertMasterKeyUsable(config: Config, { store }: Gateway): Promise<void> {
  const stored = (await store.queries.findRecord(recordTypes.keyring.name))?.value
  if (stored !== undefined) unwrapKeys(readMasterKey(config), stored)
}

async function applyKeyRotation(config: Config, { store, keyring }: Gateway, log: Logger): Promise<void> {
  const stored = (await store.queries.findRecord(recordTypes.keyring.name))?.value
  if (stored === undefined) return
  const { generation, inUse } = stored
  if (generation > keyring.generation) {
    try {
      keyring.loadDataKeys(unwrapKeys(readMasterKey(config), stored))
    } catch {
      return log.warn({ generation }, 'the master key was rotated; give this node the new one')
    }
    log.info({ generation }, 'new master key loaded')
  }
  keyring.setActiveGeneration(inUse)
  if (inUse < generation) await activateNewestGeneration(store, stored)
}
