import t from 'tap'
import { waitUntil } from '../support/wait-until.ts'
import {
  buildFollowUp,
  buildRequest,
  buildReversal,
  createSteppableClock,
  formatAmountField,
  startAcquirer,
  waitForLogEntry,
} from './support.ts'

async function startWithSale(t, options = {}) {
  const scenario = await startAcquirer(t, { listener: { deadlineMs: 1000 }, ...options })
  const { bank, gateway, simulator } = scenario
  const sale = buildRequest({}, '0200')
  await bank.sendRequest(sale)
  return {
    ...scenario,
    sale,
    buildTip: (totalMinor) => buildFollowUp(sale, '0220', { 4: formatAmountField(totalMinor) }),
    findStored: (index) => gateway.store.queries.findByRrn(simulator.operations().at(index).rrn),
    getLedgerTotal: () => scenario.listOutstandingAmounts().reduce((sum, amount) => sum + amount),
  }
}

const asRepeat = (advice) => ({ ...advice, mti: '0221' })

t.test('an adjustment advice is deferred until the repeat of an unacknowledged one', async (t) => {
  const scenario = await startWithSale(t)
  const { bank, simulator, buildTip } = scenario
  const [first, second] = [buildTip(130_000), buildTip(140_000)]
  simulator.emit('06', { mti: '0220', applied: true })
  t.equal(await bank.sendForCode(first), '06')
  bank.connection.send(second)
  await waitForLogEntry(scenario, /advice deferred/)
  t.equal(await bank.sendForCode(asRepeat(first)), '00')
  t.same(scenario.listSentMtis(), ['0200', '0220', '0221'])
  t.equal(await bank.sendForCode(asRepeat(second)), '00')
  t.equal(scenario.getLedgerTotal(), 140_000)
  t.has(await scenario.findStored(0), { capturedMinor: 140_000 })
})

t.test('pipelined adjustment advices are sent one at a time, with no repeat', async (t) => {
  const { bank, simulator, buildTip, findStored, getLedgerTotal } = await startWithSale(t)
  simulator.emit('delay', { mti: '0220', delayMs: 100 })
  const codes = await Promise.all([130_000, 140_000].map((minor) => bank.sendForCode(buildTip(minor))))
  t.same(codes, ['00', '00'])
  t.equal(getLedgerTotal(), 140_000)
  t.has(await findStored(0), { capturedMinor: 140_000 })
})

t.test('an advice that is never repeated defers later ones for five minutes', async (t) => {
  const clock = createSteppableClock()
  const { bank, simulator, buildTip, findStored } = await startWithSale(t, { dependencies: { clock } })
  simulator.emit('06', { mti: '0220' })
  await bank.sendRequest(buildTip(130_000))
  clock.step(5 * 60_000)
  t.equal(await bank.sendForCode(buildTip(125_000)), '00')
  t.has(await findStored(-1), { kind: 'AJUSTE', review: { reason: 'original_not_approved' } })
})

const voidReversalCases = {
  'before the host accepts that reversal': ({ simulator, bank }, reversal) => {
    simulator.emit('delay', { mti: '0400', delayMs: 100 })
    return bank.sendRequest(reversal)
  },
  'before the ledger confirms that reversal': async ({ simulator, bank, listSentMtis }, reversal) => {
    simulator.emit('96', { mti: '0600', count: Infinity })
    await bank.sendRequest(reversal)
    await waitUntil('the inquiry is sent', () => listSentMtis().includes('0600'))
  },
  'before that reversal is stored': ({ bank }, reversal) => bank.connection.send(reversal),
}

for (const [name, sendReversal] of Object.entries(voidReversalCases))
  t.test(`a tip after the reversal of its sale's void is charged once, ${name}`, async (t) => {
    const scenario = await startWithSale(t)
    const { bank, sale, findStored } = scenario
    const voidRequest = buildFollowUp(sale, '0200', { 3: '020000' })
    await bank.sendRequest(voidRequest)
    await sendReversal(scenario, buildReversal(voidRequest, { 3: '020000' }))
    t.equal(await bank.sendForCode(scenario.buildTip(130_000)), '00')
    scenario.simulator.clearFaults()
    await scenario.waitForReversal(1)
    t.equal(scenario.getLedgerTotal(), 130_000)
    t.has(await findStored(0), { state: 'APROBADA', capturedMinor: 130_000 })
    t.has(await findStored(-1), { kind: 'AJUSTE', review: { excessMinor: 5000 } })
  })

t.test('a tip that overlaps the void of its sale is forwarded as a new sale', async (t) => {
  const { bank, simulator, sale, buildTip, getLedgerTotal } = await startWithSale(t)
  simulator.emit('delay', { mti: '0200', delayMs: 100 })
  bank.connection.send(buildFollowUp(sale, '0200', { 3: '020000' }))
  t.equal(await bank.sendForCode(buildTip(130_000)), '00')
  t.equal(getLedgerTotal(), 130_000)
})

t.test(
  'the repeat of a refund advice references the same charge after a completion replaces it',
  async (t) => {
    const { bank, simulator } = await startAcquirer(t)
    const authorization = buildRequest()
    await bank.sendRequest(authorization)
    const refund = buildFollowUp(authorization, '0220', { 3: '200000' })
    simulator.emit('06', { mti: '0220', applied: true })
    t.equal(await bank.sendForCode(refund), '06')
    t.equal(await bank.sendForCode(buildFollowUp(authorization, '0220')), '00')
    t.equal(await bank.sendForCode(asRepeat(refund)), '00')
    const [first, repeat] = simulator.messages().filter(({ fields }) => fields[3] === '200000')
    t.equal(repeat.fields[90], first.fields[90])
  },
)

t.test(
  'an advice by RRN prefers its restored sale to an earlier advice that became a new sale',
  async (t) => {
    const scenario = await startWithSale(t)
    const { bank, sale, findStored } = scenario
    const buildTipByRrn = (totalMinor) =>
      buildRequest({ 4: formatAmountField(totalMinor), 37: sale.fields[37] }, '0220')
    const voidRequest = buildFollowUp(sale, '0200', { 3: '020000' })
    await bank.sendRequest(voidRequest)
    await bank.sendRequest(buildTipByRrn(130_000))
    t.has(await findStored(-1), { kind: 'COMPRA', review: { reason: 'original_not_approved' } })
    await bank.sendRequest(buildReversal(voidRequest, { 3: '020000' }))
    await scenario.waitForReversal(1)
    t.equal(await bank.sendForCode(buildTipByRrn(140_000)), '00')
    t.has(await findStored(-1), { kind: 'AJUSTE', originalId: (await findStored(0)).id })
  },
)

t.test(
  "an advice by RRN finds its hold, although an adjustment of the hold's capture has that RRN",
  async (t) => {
    const { bank, simulator, gateway } = await startAcquirer(t)
    const findStored = (index) => gateway.store.queries.findByRrn(simulator.operations().at(index).rrn)
    const hold = buildRequest({ 25: '06' })
    await bank.sendRequest(hold)
    await bank.sendRequest(buildFollowUp(hold, '0200'))
    const rrn = hold.fields[37]
    await bank.sendRequest(buildRequest({ 3: '020000', 4: formatAmountField(100_000), 37: rrn }, '0200'))
    t.has(await findStored(-1), { kind: 'AJUSTE', originalId: (await findStored(1)).id })
    await bank.sendRequest(buildRequest({ 4: formatAmountField(20_000), 25: '06', 37: rrn }, '0220'))
    t.has(await findStored(-1), { kind: 'CAPTURA', originalId: (await findStored(0)).id })
  },
)
