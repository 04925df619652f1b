import type { Operation } from '../../domain/operation.ts'
import { maxRetryDelayMs } from '../../domain/reversal.ts'
import { holdExpiryQueue, type RecordWrite, shedExpiryQueue } from '../../store/record-types.ts'
import type { Store } from '../../store/store.ts'
import type { Issuer } from '../issuer.ts'
import type { OperationRepository } from '../operation-repository.ts'

interface RescheduleOptions {
  store: Store
  operations: OperationRepository
  issuers: readonly Issuer[]
}

/** Exceeds the longest deadline plus its grace period. */
const maxInFlightMs = 120_000
const rowsPerPass = 1000

/** Operations in flight whose due time has passed by elapsed time, and not only because the clock stepped forward. */
export async function findExpiredOperations(store: Store, limit: number): Promise<Operation[]> {
  const nowMs = store.nowMs()
  const hasStepped = store.measureForwardStepsMs(maxInFlightMs) > 0
  const overdue = await store.queries.findExpired(nowMs, limit)
  if (!hasStepped) return overdue
  return overdue.filter(({ dueAtMs, attemptedAtMs }) => {
    const timeoutMs = Math.min(maxInFlightMs, Number(dueAtMs) - attemptedAtMs)
    return Number(dueAtMs) <= nowMs - store.measureForwardStepsMs(timeoutMs)
  })
}

/**
 * Due times are wall-clock times, so a backward step would postpone work by its size, even years. This reschedules
 * everything that is due later than any rule would have set.
 */
export async function rescheduleAfterClockStep({
  store,
  operations: repository,
  issuers,
}: RescheduleOptions): Promise<void> {
  const { queries } = store
  const reschedule = (rows: Operation[], getDelayMs: (operation: Operation) => number): Promise<unknown> =>
    Promise.all(
      rows.map((found) =>
        repository.update(found.seq, (stored, nowMs) =>
          stored.dueAtMs === found.dueAtMs ? { ...stored, dueAtMs: nowMs + getDelayMs(stored) } : stored,
        ),
      ),
    )

  // The lease owner may still be waiting for the response, so the full timeout starts again.
  await reschedule(
    await queries.findInFlightDueAfter(store.nowMs() + maxInFlightMs, rowsPerPass),
    (inFlight) => Math.min(maxInFlightMs, Number(inFlight.dueAtMs) - inFlight.attemptedAtMs),
  )
  for (const { name, policy } of issuers) {
    const latestDueAtMs = store.nowMs() + Math.max(maxRetryDelayMs, policy.recheckMs) + maxInFlightMs
    await reschedule(await queries.findReversalsDueAfter(name, latestDueAtMs, rowsPerPass), ({ reversal }) =>
      reversal?.step === 'recheck' ? policy.recheckMs : 0,
    )
  }
  for (const queue of await queries.listQueues()) {
    // Holds and digests expire at a stated time, however distant.
    if (queue === holdExpiryQueue || queue === shedExpiryQueue) continue
    const postponed = await queries.findRecordsDueAfter(queue, store.nowMs() + maxRetryDelayMs, rowsPerPass)
    if (postponed.length === 0) continue
    await store.transact({ records: postponed.map(({ name }) => name) }, (rows, atMs) => {
      const stored = postponed.flatMap(({ name }) => rows.record(name) ?? [])
      return {
        result: undefined,
        records: stored.map((record) => ({ ...record, due: { queue, atMs } }) as RecordWrite),
      }
    })
  }
}
