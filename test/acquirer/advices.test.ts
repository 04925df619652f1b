import t from 'tap'
import { readStatus } from '../../src/admin/status.ts'
import { closeReviews, listReviews } from '../../src/gateway/reviews.ts'
import {
  buildFollowUp,
  buildRequest,
  buildReversal,
  formatAmountField,
  startAcquirer,
  withFields,
} from './support.ts'

t.test('no limit or rule declines a debit advice; each excess is listed for review', async (t) => {
  const client = { maxAmount: '2000', currencies: ['928'] }
  const { bank, gateway, simulator, listOutstandingAmounts } = await startAcquirer(t, { client })
  const [hold, plainAuthorization] = [
    buildRequest({ 25: '06', 4: formatAmountField(10_000) }),
    buildRequest(),
  ]
  for (const message of [hold, plainAuthorization]) await bank.sendRequest(message)
  const advices = [
    buildFollowUp(hold, '0220', { 4: formatAmountField(11_500) }),
    buildFollowUp(plainAuthorization, '0220'),
    buildRequest({ 25: '06', 38: 'VOICE1' }, '0220'),
    buildRequest({ 4: formatAmountField(200_001) }, '0220'),
    buildRequest({ 49: '840' }, '0220'),
    buildFollowUp(hold, '0220', { 4: formatAmountField(500) }),
    buildFollowUp(buildRequest(), '0220'),
  ]
  for (const advice of advices) t.equal(await bank.sendForCode(advice), '00')
  t.same(listOutstandingAmounts(), [0, 0, 11_500, 125_000, 125_000, 200_001, 125_000, 500, 125_000])
  t.equal(simulator.messages({ mti: '0220' }).at(-1).fields[90], advices.at(-1).fields[90])

  const { store } = gateway
  t.same((await listReviews(store, 'advice', 10)).map(({ reason, excess }) => [reason, excess]).reverse(), [
    ['exceeds_authorization', '15.00'],
    ['unknown_original', null],
    ['exceeds_limit', '0.01'],
    ['currency_not_allowed', null],
    ['exceeds_authorization', '5.00'],
    ['unknown_original', null],
  ])
  const { reviews, needsAttention } = await readStatus(store, ['main'])
  t.equal(reviews.total, 6)
  t.notMatch(needsAttention.join(), /review/)
  t.equal(await closeReviews(store, 'test', reviews.latest[0].id), 1)
  t.equal(await closeReviews(store, 'test', undefined), 5)
})

t.test('a credit advice keeps the refund limits', async (t) => {
  const { bank, listSentMtis } = await startAcquirer(t)
  const sale = buildRequest({}, '0200')
  await bank.sendRequest(sale)
  t.equal(
    await bank.sendForCode(buildFollowUp(sale, '0220', { 3: '200000', 4: formatAmountField(125_001) })),
    '12',
  )
  t.equal(await bank.sendForCode(buildFollowUp(sale, '0220', { 3: '200000', 4: formatAmountField(1) })), '00')
  t.equal(await bank.sendForCode(buildFollowUp(sale, '0220', { 3: '020000' })), '12', 'a void after a refund')
  t.same(listSentMtis(), ['0200', '0220'])
})

t.test("a host's temporary error is not stored, so the repeat is forwarded", async (t) => {
  const { bank, simulator, listOutstandingAmounts } = await startAcquirer(t)
  const codes = ['06', '09', '19', '68', '90', '91', '92', '96']
  for (const code of codes) {
    simulator.emit(code, { mti: '0220', applied: false })
    const advice = buildRequest({}, '0220')
    t.same(
      [await bank.sendForCode(advice), await bank.sendForCode(withFields(advice, {}, '0221'))],
      [code, '00'],
    )
  }
  t.same(listOutstandingAmounts(), Array(codes.length).fill(125_000))
})

t.test('an advice that reports a decline is acknowledged, and stored as declined', async (t) => {
  const { bank, gateway, simulator, listSentMtis } = await startAcquirer(t)
  const advice = buildRequest({ 39: '51' }, '0120')
  t.same(
    [await bank.sendForCode(advice), await bank.sendForCode(withFields(advice, {}, '0121'))],
    ['00', '00'],
  )
  t.has(await gateway.store.queries.findByRrn(simulator.operations()[0].rrn), {
    state: 'RECHAZADA',
    result: { code: '51', approvedMinor: null },
  })
  t.equal(await bank.sendForCode(buildFollowUp(advice, '0200', { 3: '200000' })), '12')
  t.same(listSentMtis(), ['0120'])
})

t.test('the repeat of an advice is reversed if its reversal could not yet find the first copy', async (t) => {
  const { bank, gateway, simulator, waitForState, waitForReversal, listOutstandingAmounts } =
    await startAcquirer(t)
  const advice = buildRequest({}, '0220')
  simulator.emit('91', { mti: '0220' })
  bank.connection.send(advice)
  await simulator.receives({ mti: '0220' })
  const { id } = await gateway.store.queries.findByRrn(simulator.messages({ mti: '0220' })[0].fields[37])
  await waitForState(id, ({ dueAtMs }) => dueAtMs === null)

  // As if the reservation's commit had been reported as failed, and were stored only after the reversal.
  const lookup = t.intercept(gateway.store.queries, 'findByKeyPrefix', { value: async () => [] })
  t.equal(await bank.sendForCode(buildReversal(advice)), '25')
  lookup.restore()
  t.equal(await bank.sendForCode(withFields(advice, {}, '0221')), '12')
  await waitForReversal()
  t.same(listOutstandingAmounts(), [0])
})
