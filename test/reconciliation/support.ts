import { Readable } from 'node:stream'
import { applyReconciliationActions } from '../../src/admin/reversal-actions.ts'
import { readStatement } from '../../src/reconciliation/csv/read-statement.ts'
import { StatementComparison } from '../../src/reconciliation/statement-comparison.ts'
import { StatementTable } from '../../src/reconciliation/statement-table.ts'

export const createOperatorContext = ({ gateway }) => ({
  store: gateway.store,
  keyring: gateway.keyring,
  actor: 'ana',
})

export const createSource = (content, decimal) => ({
  name: 'statement.csv',
  bytes: Readable.from([Buffer.from(content)]),
  format: { decimal },
})

export const buildCsv = (...rows) => ['rrn,amount,currency', ...rows].join('\n')

/** Runs the logic of `reconcile` in this process. Each difference is returned as `[rrn, kind]`. */
export async function reconcile(scenario, csv, { apply, trustsAbsence, ...period } = {}) {
  const operator = createOperatorContext(scenario)
  const issuer = scenario.gateway.issuers[0].settings
  const coverage = {
    fromMs: 0,
    toMs: operator.store.nowMs() + 1,
    skewMs: 0,
    listedRowSkewMs: period.skewMs ?? 0,
    quietMs: issuer.quietMs,
    clockSteps: [],
    writtenAtMs: operator.store.nowMs(),
    ...period,
  }
  using table = new StatementTable()
  const file = await readStatement(createSource(csv), table)
  const comparison = new StatementComparison(operator.store, 'main', coverage, file)
  const differences = (await Array.fromAsync(comparison.findDifferences(table))).flat()
  const { actions, waiting } = comparison.getResult(trustsAbsence)
  const applyNow = () =>
    applyReconciliationActions(operator, actions, { name: 'statement.csv', coverage, issuer })
  return {
    differences: differences.map(({ rrn, kind }) => [rrn, kind]),
    actions: (apply ? await applyNow() : actions).map(({ action }) => action),
    waits: waiting.map(({ reason }) => reason),
    applyNow,
  }
}

export const isAwaitingStatement = ({ reversal }) => reversal?.step === 'wait'

/** Resolves to a payment that got a 91, once its reversal has a response and awaits a statement. */
export async function createIndeterminatePayment(scenario) {
  scenario.simulator.emit('91', { applied: true })
  return scenario.waitForState(await scenario.shop.pay(), isAwaitingStatement)
}
