import { EventEmitter } from 'node:events'
import { ClientCache } from '../clients/client-cache.ts'
import type { Operation } from '../domain/operation.ts'
import { OperationRepository } from '../gateway/operation-repository.ts'
import { createHoldExpiryRecords } from '../gateway/tasks/hold-expiry.ts'
import { type Clock, systemClock } from '../runtime/clock.ts'
import type { Keyring } from '../security/keyring.ts'
import { createAuditRecord } from '../store/audit-log.ts'
import type { Store } from '../store/store.ts'
import { createWebhookRecords } from '../webhooks/outbox.ts'

/** The store, keyring and audit actor of an operator command. */
export interface OperatorContext {
  readonly store: Store
  readonly keyring: Keyring
  readonly actor: string
  readonly clock?: Clock
}

/** Returns the updated operation, or `operation` itself to write nothing. */
export type OperationUpdate = (operation: Operation, nowMs: number) => Operation

/**
 * Returns a function that updates operation `seq`, and commits the change together with its webhook events
 * and an audit entry for `action`. A running daemon reads the change from the store.
 */
export async function createAuditedUpdater(
  { store, keyring, actor, clock = systemClock }: OperatorContext,
  action: string,
  details?: object,
): Promise<(seq: number, update: OperationUpdate) => Promise<Operation>> {
  const clients = new ClientCache(store, keyring)
  await clients.refresh()
  const repository = new OperationRepository({
    store,
    clock,
    events: new EventEmitter(),
    createOutboxRecords: (before, after, nowMs) => {
      const records = [
        ...createWebhookRecords(clients, clock, before, after, nowMs),
        ...createHoldExpiryRecords(clock, before, after, nowMs),
      ]
      if (after.history === before?.history) return records
      const auditDetails = { ...details, rrn: after.rrn, reversal: after.reversal?.state }
      const entry = { actor, action, subject: after.id, details: auditDetails }
      return [...records, createAuditRecord(entry, nowMs)]
    },
  })
  return (seq, update) => repository.update(seq, update)
}
