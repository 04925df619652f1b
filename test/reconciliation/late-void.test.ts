import { Readable } from 'node:stream'
import t from 'tap'
import { reconcileStatement } from '../../src/admin/reconcile-statement.ts'
import { retryReversal } from '../../src/admin/reversal-actions.ts'
import { resolveStatementIssuer } from '../../src/config/resolve-statements.ts'
import { buildFollowUp, buildRequest, buildReversal, startAcquirer } from '../acquirer/support.ts'
import { sendLateRequest, sendTrackedRequest, waitForReversalResponse } from '../support/late-request.ts'
import { waitUntil } from '../support/wait-until.ts'
import { createOperatorContext } from './support.ts'

/** A sale of 1,250.00 and its void, whose reversal found no record. */
async function startWithLateVoid(t, { quietMs = 0, rows }) {
  const scenario = await startAcquirer(t, {
    issuer: { confirm: 'statement', quietMs, reversalTimeoutMs: 30_000, statement: { skewSeconds: 0, rows } },
    client: { deadlineMs: 30_000 },
  })
  const operator = createOperatorContext(scenario)
  const issuer = resolveStatementIssuer(scenario.config, scenario.config.issuers[0])
  const sale = await sendTrackedRequest(scenario, buildRequest({}, '0200'))
  const lateVoid = await sendLateRequest(scenario, buildFollowUp(sale.message, '0200', { 3: '020000' }))
  let fromMs = Date.now() - 60_000
  /** Applies a complete statement of the time since the previous one. Each row is `[operation, amount]`. */
  async function applyStatement(...entries) {
    const period = { fromMs, toMs: operator.store.nowMs() + 5 }
    fromMs = period.toMs
    await waitUntil('the period has ended', () => operator.store.nowMs() > period.toMs + 5)
    const lines = entries.map(([{ rrn }, amount]) => `${rrn},${amount},928\n`)
    const text = `rrn,amount,currency\n${lines.join('')}Records,${lines.length}\n`
    const input = { name: 'day.csv', bytes: Readable.from([Buffer.from(text)]), writtenAtMs: period.toMs }
    return (await reconcileStatement(operator, input, { issuer, period, apply: true })).reversals
  }
  return Object.assign(scenario, { operator, sale, lateVoid, applyStatement })
}

const nextStatements = {
  'a journal that lists the void': [
    'postings',
    (sale, lateVoid) => [
      [sale, '-1250.00'],
      [lateVoid, '0.00'],
    ],
  ],
  'a journal that only credits the sale': ['postings', (sale) => [[sale, '-1250.00']]],
  'balances that list only the void': ['balances', (_, lateVoid) => [[lateVoid, '0.00']]],
}
for (const [name, [rows, listEntries]] of Object.entries(nextStatements)) {
  t.test(`a void that is posted after its confirmation is reversed again by ${name}`, async (t) => {
    const scenario = await startWithLateVoid(t, { rows })
    const { sale, lateVoid, applyStatement } = scenario
    t.match(await applyStatement([sale, '1250.00']), { confirm: 1 })
    lateVoid.post()
    t.match(await applyStatement(...listEntries(sale, lateVoid)), { reopen: 1 })
    await waitForReversalResponse(scenario, lateVoid)
    t.same(scenario.listOutstandingAmounts(), [125_000, 0])
  })
}

t.test("the repeat of a void's reversal reopens the reversal of its sale", async (t) => {
  const scenario = await startWithLateVoid(t, { rows: 'balances', quietMs: 600_000 })
  const { sale, lateVoid, applyStatement, simulator, bank, operator } = scenario
  lateVoid.post()
  simulator.emit('lying-reversal')
  await bank.sendRequest(buildReversal(sale.message))
  await waitForReversalResponse(scenario, sale)
  t.match(await applyStatement([sale, '0.00']), { confirm: 1 })

  await retryReversal(operator, lateVoid.seq)
  await waitForReversalResponse(scenario, lateVoid)
  t.match((await waitForReversalResponse(scenario, sale)).reversal, { state: 'REVERSO_RESPONDIDO' })
  t.same(scenario.listOutstandingAmounts(), [0, 0])
})
