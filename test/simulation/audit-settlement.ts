import { isDeepStrictEqual } from 'node:util'
import type { Operation } from '../../src/domain/operation.ts'
import type { Simulator } from '../../src/issuer-sim/index.ts'
import { listClosedBatches } from '../../src/store/batch-queries.ts'
import { recordTypes } from '../../src/store/record-types.ts'
import type { Store } from '../../src/store/store.ts'
import type { SimulationEnvironment } from './environment.ts'

/** Checks that the stored totals of each batch, however they were added up, equal its postings. */
export async function auditBatches(environment: SimulationEnvironment, store: Store, rows: Operation[]) {
  const postings = rows.flatMap(({ request, assignment }) =>
    request.isAuthorizationOnly ? [] : assignment.postings,
  )
  for (const { number, currencies, partialTotals } of await listClosedBatches(store, 'main', 1000)) {
    if (partialTotals?.totalsByCurrency[928]) environment.countOutcome('batch with partial totals')
    for (const type of ['debit', 'debitReversal', 'credit', 'creditReversal']) {
      const included = postings.filter((posting) => posting.batch === number && posting.type === type)
      const expected = {
        count: included.reduce((sum, { count }) => sum + count, 0),
        amountMinor: included.reduce((sum, { amountMinor }) => sum + amountMinor, 0),
      }
      const stored = currencies?.[928]?.totals[type] ?? { count: 0, amountMinor: 0 }
      if (!isDeepStrictEqual(stored, expected))
        environment.reportViolation(
          'the totals differ from the postings',
          `batch ${number} ${type}: stored=${JSON.stringify(stored)}, expected=${JSON.stringify(expected)}`,
        )
    }
  }
}

/** Checks against the ledger that the merchant is paid once for each approved purchase that it did not reverse. */
export async function auditCompletions(
  environment: SimulationEnvironment,
  store: Store,
  simulator: Simulator,
  rows: Operation[],
) {
  for (const { value } of await store.queries.listRecords(recordTypes.completion.prefix))
    environment.reportViolation('a completion is still pending', JSON.stringify(value))
  const ledger = simulator.operations()
  for (const { rrn, state, result, reversal, amountMinor } of rows.filter(({ kind }) => kind === 'COMPRA')) {
    const isApproved = result.status === 'APROBADA'
    const expected = isApproved && reversal === null ? [amountMinor] : []
    const posted = ledger
      .filter(
        ({ kind, originalRrn, standingMinor }) =>
          kind === 'capture' && originalRrn === rrn && standingMinor > 0,
      )
      .map(({ standingMinor }) => standingMinor)
    if (isApproved)
      environment.countOutcome(reversal ? 'purchase reversed before its completion' : 'purchase completed')
    if (!isDeepStrictEqual(posted, expected) || simulator.standing(rrn) !== 0)
      environment.reportViolation(
        'the completions differ from the purchase',
        `${rrn} is ${state}: posted=[${posted}], expected=[${expected}], held=${simulator.standing(rrn)}`,
      )
  }
}
