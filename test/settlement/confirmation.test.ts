import t from 'tap'
import { readStatus } from '../../src/admin/status.ts'
import { formatTotalsFields, startSettlementScenario } from './support.ts'

t.setTimeout(120_000)
t.jobs = 3

/** Timeouts are long, since the repeat of a lying reversal would take effect. */
const startTotalsScenario = (t, issuer) =>
  startSettlementScenario(t, {
    issuer: { confirm: 'totals', reversalTimeoutMs: 30_000, ...issuer },
    client: { deadlineMs: 30_000 },
  })

const isWaiting =
  (cycle) =>
  ({ reversal }) =>
    reversal?.step === 'wait' && reversal.cycle === cycle

t.test('a balanced batch confirms the reversals of sales, and not that of a hold', async (t) => {
  const scenario = await startTotalsScenario(t)
  const { shop, simulator } = scenario
  simulator.emit('91', { applied: true })
  const [indeterminate, sale] = [await shop.pay(), await shop.pay({ monto: '5.00' })]
  const hold = await shop.pay({ operacion: 'PREAUTORIZACION' })
  await Promise.all([
    shop.reverse(sale),
    shop.reverse(hold),
    scenario.waitForState(indeterminate, isWaiting(1)),
  ])

  t.equal((await scenario.settleInProcess()).status, 'balanced')
  const states = await Promise.all(
    [indeterminate, sale, hold].map(async (each) => (await shop.get(each)).estado),
  )
  t.same(states, ['REVERSADA', 'REVERSADA', 'APROBADA'])
  t.same(simulator.messages({ mti: '0600' }), [])
})

t.test(
  'a lying reversal is reported, sent again, and confirmed once the next batch offsets it',
  async (t) => {
    const scenario = await startTotalsScenario(t)
    const { shop, simulator } = scenario
    const sale = await shop.pay()
    simulator.emit('lying-reversal')
    await shop.reverse(sale)

    t.match(await scenario.settle(), {
      code: 1,
      currencies: [{ difference: { debitCount: 1, debitAmount: '1250.00' } }],
    })
    t.equal((await scenario.waitForState(sale, isWaiting(2))).state, 'APROBADA')
    const status = await scenario.runCommand('status')
    t.match(status, { code: 1, batchDifferences: [{ batch: 1, candidates: [{ rrn: sale.body.rrn }] }] })
    t.match(
      status.needsAttention.join(),
      /out of balance in currency 928: the host has \+1 debits for \+1250.00/,
    )

    await scenario.settleInProcess()
    t.equal((await shop.get(sale)).estado, 'REVERSADA')
    t.equal(simulator.standing(sale.body.rrn), 0)
    t.strictSame((await scenario.runCommand('status')).batchDifferences, [])
  },
)

t.test('a repeated reversal does not hide the failure of another of the same amount', async (t) => {
  const scenario = await startTotalsScenario(t)
  const { shop, simulator } = scenario
  const reverseWithLie = async () => {
    const sale = await shop.pay()
    simulator.emit('lying-reversal')
    await shop.reverse(sale)
    return sale
  }
  const first = await reverseWithLie()
  await scenario.settleInProcess()
  await scenario.waitForState(first, isWaiting(2))
  const second = await reverseWithLie()

  t.equal((await scenario.settleInProcess()).status, 'balanced', 'the second batch balances by coincidence')
  t.equal((await shop.get(second)).estado, 'APROBADA')
})

const unprovenResponses = {
  'a mismatch without totals': () => ({ 39: '00', 66: '2' }),
  "a mismatch that echoes the request's totals": (fields) => ({ ...fields, 39: '00', 66: '2' }),
  'no balance status': () => ({ 39: '00' }),
  'a balance status that its totals contradict': () => ({
    39: '00',
    66: '1',
    ...formatTotalsFields({ debit: [1, 125_000] }),
  }),
}
for (const [name, buildFields] of Object.entries(unprovenResponses)) {
  t.test(`${name} confirms nothing`, async (t) => {
    const scenario = await startTotalsScenario(t)
    const sale = await scenario.shop.pay()
    await scenario.shop.reverse(sale)
    scenario.simulator.script(({ mti, fields }) =>
      mti === '0500' ? { mti: '0510', fields: { 11: fields[11], ...buildFields(fields) } } : undefined,
    )
    t.not((await scenario.settleInProcess()).status, 'balanced')
    t.equal((await scenario.waitForState(sale, isWaiting(2))).state, 'APROBADA')
  })
}

t.test('a balanced batch does not confirm a reversal whose approval the host cannot find', async (t) => {
  const scenario = await startTotalsScenario(t)
  const sale = await scenario.shop.pay()
  scenario.simulator.emit('25', { mti: '0400' })
  await scenario.shop.reverse(sale)

  t.equal((await scenario.settleInProcess()).status, 'balanced')
  t.equal((await scenario.waitForState(sale, isWaiting(2))).state, 'APROBADA')
  t.equal((await scenario.settleInProcess()).status, 'balanced')
  t.equal((await scenario.shop.get(sale)).estado, 'REVERSADA')
})

t.test('totals from before the end of quietMs do not confirm an indeterminate request', async (t) => {
  const scenario = await startTotalsScenario(t, { quietMs: 600_000 })
  scenario.simulator.emit('91')
  const indeterminate = await scenario.shop.pay()
  await scenario.waitForState(indeterminate, isWaiting(1))
  t.equal((await scenario.settleInProcess()).status, 'balanced')
  t.equal((await scenario.shop.get(indeterminate)).estado, 'INDETERMINADA')
})

t.test('status names the settings when totals cannot confirm the reversal of a purchase', async (t) => {
  const scenario = await startTotalsScenario(t, { purchaseMti: '0100' })
  const readProblems = async () => (await readStatus(scenario.gateway.store, ['main'])).needsAttention
  const purchase = await scenario.shop.pay()
  await scenario.settleInProcess()
  t.same(await readProblems(), [])
  await scenario.shop.reverse(purchase)
  await scenario.waitForState(purchase, isWaiting(1))
  t.match(await readProblems(), [/"confirm: totals".*statement\.directory.*set purchaseMti/])
})
