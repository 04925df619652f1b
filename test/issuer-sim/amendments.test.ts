import t from 'tap'
import {
  buildCapture,
  buildDe90,
  buildInquiry,
  buildPreauthorization,
  buildPurchase,
  buildRefund,
  buildReversal,
  formatAmountField,
  getBalanceChanges,
  getRrn,
  startMs,
  startTestSimulator,
} from './support.ts'

const card = '411111******1111'

const buildSale = (amountMinor, fields = {}) => buildPurchase(amountMinor, fields, '0200')

const buildFollowUp = (original, amountMinor, fields = {}, mti = '0200') =>
  buildPurchase(amountMinor, { 90: buildDe90(original), ...fields }, mti)

const buildAmendment = (original, amountMinor, fields = {}, mti = '0200') =>
  buildFollowUp(original, amountMinor, { 3: '020000', ...fields }, mti)

const buildRepeat = ({ mti, fields }) => ({ mti: `${mti.slice(0, 3)}1`, fields })

async function startIssuer(t) {
  const { sim, client, clock } = await startTestSimulator(t)
  return {
    sim,
    client,
    clock,
    /** Sends `request`, and asserts its DE39 and the card's net debit afterwards. */
    async assertResult(request, expectedCode, expectedDebitMinor) {
      const code = await client.getResponseCode(request)
      t.same(
        { code, debitMinor: 0 - (getBalanceChanges(sim)[card] ?? 0), balanced: sim.book().balanced },
        { code: expectedCode, debitMinor: expectedDebitMinor, balanced: true },
      )
    },
    getInquiryAmount: async (request) => Number((await client.sendRequest(buildInquiry(request))).fields[4]),
  }
}

t.test('a void cancels its original until the void is reversed', async (t) => {
  const { sim, assertResult, getInquiryAmount } = await startIssuer(t)
  const sale = buildSale(4000)
  await assertResult(sale, '00', 4000)
  for (const fields of [
    {},
    { 4: undefined },
    { 4: formatAmountField(0) },
    { 37: getRrn(sale), 90: undefined },
  ]) {
    const voidRequest = buildAmendment(sale, 4000, fields)
    await assertResult(voidRequest, '00', 0)
    await assertResult(buildRepeat(voidRequest), '00', 0)
    t.match(sim.operations().at(-1), {
      kind: 'void',
      standingMinor: 0,
      originalRrn: getRrn(sale),
      timesReceived: 2,
    })
    t.equal(await getInquiryAmount(sale), 0)
    t.ok((await getInquiryAmount(voidRequest)) > 0)
    await assertResult(buildRefund(sale, 1), '12', 0)
    await assertResult(buildAmendment(sale, 4000), '12', 0)
    await assertResult(buildReversal(voidRequest), '00', 4000)
    t.equal(await getInquiryAmount(voidRequest), 0)
  }
})

t.test('the latest adjustment in effect sets the amount', async (t) => {
  const { sim, clock, assertResult, getInquiryAmount } = await startIssuer(t)
  const sale = buildSale(1000)
  await assertResult(sale, '00', 1000)
  clock.advance(1000)
  const first = buildAmendment(sale, 1200)
  await assertResult(first, '00', 1200)
  await assertResult(buildRepeat(first), '00', 1200)
  const second = buildAmendment(sale, 700)
  await assertResult(second, '00', 700)
  t.equal(await getInquiryAmount(sale), 700)
  t.match(sim.statement(), `${getRrn(sale)},7.00,928`)
  t.match(sim.statement(), `${getRrn(second)},0.00,928,adjustment`)
  t.match(sim.statement({ to: startMs + 500 }), `${getRrn(sale)},10.00,928`)
  await assertResult(buildReversal(second), '00', 1200)
  const voidRequest = buildAmendment(sale, 1200)
  await assertResult(voidRequest, '00', 0)
  await assertResult(buildReversal(voidRequest), '00', 1200)
  await assertResult(buildReversal(sale), '00', 0)
  await assertResult(buildReversal(first), '00', 0)
})

t.test('type 22 amends a refund, and refunds a debit', async (t) => {
  const { assertResult } = await startIssuer(t)
  const sale = buildSale(1000)
  await assertResult(sale, '00', 1000)
  const credit = buildAmendment(sale, 400, { 3: '220000' })
  await assertResult(credit, '00', 600)
  await assertResult(buildAmendment(credit, 300, { 3: '220000' }), '00', 700)
  await assertResult(buildAmendment(credit, 400), '25', 700)
  await assertResult(buildAmendment(credit, 400, { 3: '220000' }), '00', 1000)
})

t.test('an amendment of an unknown original moves no money', async (t) => {
  const { assertResult } = await startIssuer(t)
  for (const processingCode of ['020000', '220000']) {
    await assertResult(buildAmendment(buildSale(5), 5, { 3: processingCode }), '25', 0)
    await assertResult(buildSale(5, { 3: processingCode }), '25', 0)
    await assertResult(buildAmendment(buildSale(5), 5, { 3: processingCode }, '0220'), '00', 0)
  }
})

t.test(
  'a voided completion does not restore its pre-authorization, and a voided one is not completed',
  async (t) => {
    const { assertResult } = await startIssuer(t)
    const completedHold = buildPreauthorization(1000)
    await assertResult(completedHold, '00', 1000)
    await assertResult(buildCapture(completedHold, 700, { 37: getRrn(completedHold) }), '00', 700)
    await assertResult(buildSale(700, { 3: '020000', 37: getRrn(completedHold) }), '00', 0)
    const voidedHold = buildPreauthorization(500)
    await assertResult(voidedHold, '00', 500)
    await assertResult(buildAmendment(voidedHold, 500), '00', 0)
    await assertResult(buildCapture(voidedHold, 500), '12', 0)
  },
)

t.test('a debit whose DE90 names an 0100 completes it, whatever its DE25', async (t) => {
  for (const buildAuthorization of [buildPreauthorization, buildPurchase]) {
    for (const mti of ['0200', '0220', '0120']) {
      const { assertResult } = await startIssuer(t)
      const authorization = buildAuthorization(1000)
      await assertResult(authorization, '00', 1000)
      await assertResult(buildFollowUp(authorization, 1150, { 25: '00' }, mti), '00', 1150)
      await assertResult(buildFollowUp(authorization, 100, {}, '0220'), '00', 1250)
    }
  }
})

t.test('an 0220 that names a sale adjusts it, and one after a reversed sale is a new debit', async (t) => {
  const { sim, assertResult } = await startIssuer(t)
  const sale = buildSale(1000)
  await assertResult(sale, '00', 1000)
  await assertResult(buildFollowUp(sale, 1000, {}, '0220'), '00', 1000)
  const tip = buildPurchase(1150, { 37: getRrn(sale) }, '0220')
  await assertResult(tip, '00', 1150)
  await assertResult(buildRepeat(tip), '00', 1150)
  t.match(sim.operations().at(-1), { kind: 'adjustment', timesReceived: 2 })
  await assertResult(buildReversal(tip), '00', 1000)
  await assertResult(buildRepeat(tip), '00', 1000)
  await assertResult(buildReversal(sale), '00', 0)
  await assertResult(buildFollowUp(sale, 1000, {}, '0220'), '00', 1000)
})

t.test("an advice's own DE39 decides whether it posts", async (t) => {
  const { assertResult } = await startIssuer(t)
  for (const code of ['05', '51', '85', 'Z1', 'Z3'])
    await assertResult(buildPurchase(1, { 39: code }, '0120'), '00', 0)
  for (const [index, code] of [undefined, '00', '08', '10', '11', '16', '32', '87', 'Y1', 'Y3'].entries()) {
    await assertResult(buildPurchase(1, { 39: code }, '0220'), '00', index + 1)
  }
})

t.test('an inquiry posts nothing, and other transaction types post as debits', async (t) => {
  const { sim, assertResult } = await startIssuer(t)
  await assertResult(buildPurchase(900, { 3: '310000' }), '00', 0)
  const transfer = buildSale(100, { 3: '400000' })
  await assertResult(transfer, '00', 100)
  await assertResult(buildSale(20, { 3: '500000' }), '00', 120)
  await assertResult(buildReversal(transfer), '00', 20)
  t.same(
    sim.operations().map(({ kind }) => kind),
    ['balance', 'other', 'other'],
  )
})

t.test('an applied approval code posts the amount and has a DE38', async (t) => {
  const { sim, client } = await startIssuer(t)
  for (const code of ['16', '32', '85', '87']) {
    const sale = buildSale(100)
    sim.emit(code, { applied: true })
    t.match((await client.sendRequest(sale)).fields, { 38: /^\d{6}$/, 39: code })
    t.equal(sim.standing(getRrn(sale)), 100)
  }
})

t.test('the repeat of an adjustment advice posts nothing after its sale is reversed', async (t) => {
  const { assertResult } = await startIssuer(t)
  const sale = buildSale(1000)
  const adjustment = buildFollowUp(sale, 400, {}, '0220')
  await assertResult(sale, '00', 1000)
  await assertResult(adjustment, '00', 400)
  await assertResult(buildReversal(sale), '00', 0)
  await assertResult(buildRepeat(adjustment), '00', 0)
})
