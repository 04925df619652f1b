import { setTimeout } from 'node:timers/promises'
import t from 'tap'
import { systemClock } from '../../src/runtime/clock.ts'
import {
  buildFollowUp,
  buildRequest,
  buildReversal,
  formatAmountField,
  startAcquirer,
} from '../acquirer/support.ts'
import { buildCsv, isAwaitingStatement, reconcile } from './support.ts'

/** A sale of 1,250.00, and functions that amend it and reconcile rows of the form `[rrn, amount]`. */
async function startWithSale(t, saleMti = '0200', options = {}) {
  const scenario = await startAcquirer(t, { issuer: { confirm: 'statement', quietMs: 0 }, ...options })
  const { bank, simulator, gateway } = scenario
  async function sendRequest(message) {
    await bank.sendRequest(message)
    return { message, rrn: simulator.operations().at(-1).rrn }
  }
  const sale = await sendRequest(buildRequest({}, saleMti))
  const sendFollowUp = (fields, mti = '0200') => sendRequest(buildFollowUp(sale.message, mti, fields))
  return {
    scenario,
    sale,
    sendRequest,
    sendFollowUp,
    sendVoid: () => sendFollowUp({ 3: '020000' }),
    sendAdjustment: (amountMinor) => sendFollowUp({ 3: '020000', 4: formatAmountField(amountMinor) }, '0220'),
    async reverseOperation({ message, rrn }) {
      await bank.sendRequest(buildReversal(message, { 3: message.fields[3] }))
      return scenario.waitForState((await gateway.store.queries.findByRrn(rrn)).id, isAwaitingStatement)
    },
    reconcileRows: (rows, options) =>
      reconcile(scenario, buildCsv(...rows.map(([{ rrn }, value]) => `${rrn},${value},928`)), options),
    reconcileSimulator: (options) => reconcile(scenario, simulator.statement({ to: options?.toMs }), options),
  }
}

/** Each case is `[original's amount, follow-up's amount, ...expected differences]`; null is no row. */
async function assertDifferences(t, { sale, reconcileRows }, followUp, cases) {
  for (const [saleAmount, followUpAmount, ...expected] of cases) {
    const rows = [
      [sale, saleAmount],
      [followUp, followUpAmount],
    ].filter(([, value]) => value !== null)
    const { differences } = await reconcileRows(rows)
    const kinds = differences.map(([rrn, kind]) => `${rrn === sale.rrn ? 'sale' : 'follow-up'} ${kind}`)
    t.same(kinds, expected, `rows of ${saleAmount} and ${followUpAmount}`)
  }
}

t.test('a voided sale is zero, left out, or listed beside its void', async (t) => {
  const context = await startWithSale(t)
  await assertDifferences(t, context, await context.sendVoid(), [
    [0, 0],
    [0, null],
    [null, null],
    [1250, 1250],
    [1250, null, 'sale amended'],
    [1250, 0, 'sale amended'],
    [0, 1250, 'sale amended'],
    [null, 1250, 'sale missing'],
    [1250, 5, 'follow-up differs'],
  ])
  t.same((await context.reconcileSimulator()).differences, [])
})

t.test('an adjusted sale has its current amount, or is listed beside its adjustment', async (t) => {
  const context = await startWithSale(t)
  await assertDifferences(t, context, await context.sendAdjustment(140_000), [
    [1400, 0],
    [1400, null],
    [1250, 1400],
    [1250, 150],
    [1250, 0, 'sale amended'],
    [1400, 1400, 'sale amended'],
    [0, 0, 'sale amended'],
    [null, null, 'sale missing'],
  ])
})

t.test('a completed 0100 is counted once', async (t) => {
  const context = await startWithSale(t, '0100')
  await assertDifferences(t, context, await context.sendFollowUp({ 4: formatAmountField(100_000) }, '0220'), [
    [0, 1000],
    [null, 1000],
    [1250, 1000, 'sale amended'],
    [0, null, 'follow-up missing'],
  ])
})

t.test('an inquiry needs no row, even to confirm its reversal, and may not have an amount', async (t) => {
  const context = await startWithSale(t)
  const inquiry = await context.sendRequest(buildRequest({ 3: '310000', 4: formatAmountField(0) }))
  await assertDifferences(t, context, inquiry, [
    [1250, null],
    [1250, 0],
    [1250, 5, 'follow-up differs'],
  ])
  await context.reverseOperation(inquiry)
  t.hasStrict(await context.reconcileRows([[context.sale, 1250]], { apply: true }), { actions: ['confirm'] })
})

t.test("amendments after the statement's end are not differences", async (t) => {
  const context = await startWithSale(t)
  const { scenario, sendAdjustment, sendVoid, reverseOperation, reconcileSimulator } = context
  const endTimesMs = []
  const steps = [
    () => sendAdjustment(140_000),
    async () => reverseOperation(await sendAdjustment(130_000)),
    () => reconcileSimulator({ apply: true }),
    sendVoid,
  ]
  for (const runStep of steps) {
    // The gateway and the simulator read their clocks separately, to the millisecond.
    await setTimeout(5)
    endTimesMs.push(scenario.gateway.store.nowMs())
    await setTimeout(5)
    await runStep()
  }
  t.same(scenario.listOutstandingAmounts(), [0, 0, 0, 0])
  for (const toMs of [...endTimesMs, undefined]) {
    for (const skewMs of [0, 300_000]) {
      const { differences, actions } = await reconcileSimulator({
        skewMs,
        listedRowSkewMs: 0,
        ...(toMs && { toMs }),
      })
      t.same([...differences, ...actions], [])
    }
  }
})

for (const [name, sendAmendment] of [
  ['void', ({ sendVoid }) => sendVoid()],
  ['adjustment', ({ sendAdjustment }) => sendAdjustment(140_000)],
]) {
  t.test(`the reversal of a ${name} is confirmed by the amended operation's row`, async (t) => {
    const context = await startWithSale(t)
    const { scenario, sale, reconcileRows, reconcileSimulator } = context
    const amendment = await sendAmendment(context)
    scenario.simulator.emit('lying-reversal')
    const { id } = await context.reverseOperation(amendment)

    const zeroRow = [amendment, 0]
    for (const rows of [[zeroRow], [zeroRow, [sale, 7]]]) {
      const { actions, waits } = await reconcileRows(rows)
      t.same([actions, waits], [[], ['amended_row']])
    }
    const truncatedCsv = `rrn,currency,amount\n${amendment.rrn},928,0.00\n${sale.rrn},928,1250`
    t.same((await reconcile(scenario, truncatedCsv)).waits, ['truncated'])
    t.same(
      (
        await reconcileRows([
          [sale, 1250],
          [amendment, 1250],
        ])
      ).actions,
      ['reopen'],
    )

    const { differences, actions } = await reconcileSimulator({ apply: true })
    t.same([differences, actions], [[[amendment.rrn, 'reversed']], ['reopen']])
    t.equal((await scenario.waitForState(id, isAwaitingStatement)).reversal.cycle, 2)
    t.same((await reconcileSimulator({ apply: true })).actions, ['confirm'])
    t.equal((await scenario.shop.get(id)).estado, 'REVERSADA')
    t.same(scenario.listOutstandingAmounts(), [125_000, 0])
    t.same((await reconcileSimulator()).differences, [])
  })
}

t.test(
  "a voided sale's zero does not confirm its reversal while the void's reversal is unanswered",
  async (t) => {
    const { scenario, sale, sendVoid, reverseOperation, reconcileSimulator } = await startWithSale(t)
    const { message, rrn } = await sendVoid()
    scenario.simulator.script(({ mti, fields }) =>
      mti[1] === '4' && fields[37] === rrn ? 'silence' : undefined,
    )
    await scenario.bank.sendRequest(buildReversal(message, { 3: '020000' }))
    await reverseOperation(sale)
    const { actions, waits } = await reconcileSimulator()
    t.same([actions, waits.sort()], [[], ['amendment_pending', 'unanswered']])
  },
)

t.test(
  'adjustments count in the order of approval, although a later one was unread for longer',
  async (t) => {
    let unreadMs = 0
    const clock = { ...systemClock, getUnreadMs: () => unreadMs }
    const context = await startWithSale(t, '0200', { dependencies: { clock } })
    await context.sendAdjustment(130_000)
    unreadMs = 700
    await context.sendAdjustment(140_000)
    unreadMs = 0
    await context.reverseOperation(await context.sendAdjustment(150_000))
    const { actions, differences } = await context.reconcileSimulator({ toMs: Date.now() + 60_000 })
    t.same([actions, differences], [['confirm'], []])
  },
)
