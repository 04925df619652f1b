import t from 'tap'
import {
  buildRequest,
  buildReversal,
  createSteppableClock,
  formatAmountField,
  getResponseCode,
  otherPan,
  startAcquirer,
  withFields,
} from './support.ts'

const minuteMs = 60_000
const untimed = { 12: undefined, 13: undefined }

t.test('a repeat gets the stored result, with a new DE7 and after a restart too', async (t) => {
  const { bank, restart, listSentMtis, listOutstandingAmounts } = await startAcquirer(t)
  const purchase = buildRequest({}, '0200')
  const first = withFields(await bank.sendRequest(purchase), { 2: undefined })
  t.strictSame(await bank.sendRequest(purchase), first)
  const repeat = withFields(purchase, { 7: '1020180801' }, '0201')
  t.strictSame(await bank.sendRequest(repeat), withFields(first, { 7: '1020180801' }))
  t.strictSame(await (await restart()).sendRequest(purchase), first)
  t.same([listSentMtis(), listOutstandingAmounts()], [['0200'], [125_000]])
})

t.test('a repeat of a request in flight waits for its response, on any connection', async (t) => {
  const { bank, openConnection, simulator, holdRequests, listSentMtis } = await startAcquirer(t)
  for (const [index, purchase] of [buildRequest(), buildRequest(untimed)].entries()) {
    const release = holdRequests('0100')
    const other = await openConnection()
    const responses = [
      bank.sendRequest(purchase),
      bank.sendRequest(purchase),
      other.sendRequest(withFields(purchase, { 7: '1020180801' }, '0101')),
    ]
    await simulator.receives({ mti: '0100', count: index + 1 })
    release()
    for (const { fields } of await Promise.all(responses))
      t.match(fields, { 38: `00000${index + 1}`, 39: '00' })
  }
  t.same(listSentMtis(), ['0100', '0100'])
})

t.test('a repeat whose first never arrived is sent as a request', async (t) => {
  const { bank, listSentMtis } = await startAcquirer(t)
  const purchase = buildRequest()
  t.equal(await bank.sendForCode(withFields(purchase, {}, '0101')), '00')
  t.equal(await bank.sendForCode(purchase), '00')
  t.same(listSentMtis(), ['0100'])
})

t.test(
  'the same key with another card, amount, DE3 or DE49 gets 94; any part of the key makes another',
  async (t) => {
    const { bank, listSentMtis } = await startAcquirer(t)
    const purchase = buildRequest()
    await bank.sendRequest(purchase)
    for (const fields of [{ 2: otherPan }, { 4: formatAmountField(1) }, { 3: '003000' }, { 49: '840' }])
      t.equal(await bank.sendForCode(withFields(purchase, fields)), '94')
    t.same(listSentMtis(), ['0100'])
    const others = [
      { 11: '000002' },
      { 12: '140736' },
      { 13: '1021' },
      { 32: '654321' },
      { 41: 'CAJA0002' },
      { 42: 'COMERCIO0000002' },
    ]
    for (const fields of others) await bank.sendRequest(withFields(purchase, fields))
    await bank.sendRequest(withFields(purchase, {}, '0200'))
    t.equal(listSentMtis().length, others.length + 2)
  },
)

t.test('without DE12 and DE13, the same card and amount repeat for ten minutes', async (t) => {
  const clock = createSteppableClock()
  const { bank, listOutstandingAmounts } = await startAcquirer(t, { dependencies: { clock } })
  const purchase = buildRequest(untimed)
  await bank.sendRequest(purchase)
  clock.advance(9 * minuteMs)
  await bank.sendRequest(withFields(purchase, { 7: '1020181635' }))
  await bank.sendRequest(withFields(purchase, { 12: '000000', 13: '0000' }))
  t.equal(listOutstandingAmounts().length, 1)
  await bank.sendRequest(withFields(purchase, { 4: formatAmountField(7) }))
  await bank.sendRequest(withFields(purchase, { 2: otherPan }))
  clock.advance(2 * minuteMs)
  await bank.sendRequest(withFields(purchase, {}, '0101'))
  t.same(listOutstandingAmounts(), [125_000, 7, 125_000], 'a message with a repeat MTI is still a repeat')
  await bank.sendRequest(purchase)
  await bank.sendRequest(purchase)
  t.same(listOutstandingAmounts(), [125_000, 7, 125_000, 125_000])
})

t.test('a forward clock step does not shorten the repeat window', async (t) => {
  const clock = createSteppableClock()
  const { bank, listOutstandingAmounts } = await startAcquirer(t, { dependencies: { clock } })
  const purchase = buildRequest(untimed)
  await bank.sendRequest(purchase)
  clock.step(11 * minuteMs)
  t.equal(await bank.sendForCode(purchase), '00')
  t.same(listOutstandingAmounts(), [125_000])
})

t.test('a repeat across midnight on 31 December is one; the same date a year on is not', async (t) => {
  const clock = createSteppableClock(Date.UTC(2030, 11, 31, 23, 59))
  const { bank, listOutstandingAmounts } = await startAcquirer(t, { dependencies: { clock } })
  const both = [buildRequest({ 12: '235900', 13: '1231' }), buildRequest({ 12: '085900', 13: '0101' })]
  for (const [stepMs, operationCount] of [
    [0, 2],
    [2 * minuteMs, 2],
    [365 * 1440 * minuteMs, 4],
  ]) {
    clock.step(stepMs)
    for (const purchase of both) t.equal(await bank.sendForCode(purchase), '00')
    t.equal(listOutstandingAmounts().length, operationCount)
  }
})

t.test('a 91 for something unsent is final, and a reversed approval repeats as 12', async (t) => {
  const { bank, simulator, holdRequests, listSentMtis } = await startAcquirer(t, {
    issuer: { maxInFlight: 1 },
  })
  const release = holdRequests('0100')
  const [first, unsent] = [buildRequest(), buildRequest()]
  const response = bank.sendRequest(first)
  await simulator.receives({ mti: '0100' })
  t.equal(await bank.sendForCode(unsent), '91')
  release()
  t.equal(await getResponseCode(response), '00')
  t.equal(await bank.sendForCode(unsent), '91')
  t.equal(await bank.sendForCode(buildReversal(unsent)), '00')
  t.equal(await bank.sendForCode(unsent), '91')
  t.same(listSentMtis(), ['0100'])
  await bank.sendRequest(buildReversal(first))
  t.equal(await bank.sendForCode(first), '12')
})

t.test('a store failure never reports a posted charge as declined', async (t) => {
  const { bank, gateway, simulator, holdRequests, listOutstandingAmounts, waitForReversal } =
    await startAcquirer(t, {
      listener: { deadlineMs: 500 },
    })
  const { driver } = gateway.store
  const failDriverMethods = (...methods) => {
    for (const method of methods) driver[method] = () => Promise.reject(new Error('disk full'))
    return () => methods.map((method) => delete driver[method])
  }
  const [approved, unstored] = [buildRequest(), buildRequest()]
  await bank.sendRequest(approved)
  const release = holdRequests('0100')
  bank.connection.send(unstored)
  await simulator.receives({ mti: '0100', count: 2 })
  const restoreWrites = failDriverMethods('commit')
  release()
  t.equal(
    await bank.sendForCode(withFields(approved, { 7: '1020180801' }, '0101')),
    '00',
    'a repeat needs no write',
  )
  t.equal(await bank.sendForCode(buildRequest()), '91')
  t.equal(await bank.sendForCode(buildReversal(approved)), '96')

  const restoreReads = failDriverMethods('read', 'query')
  bank.connection.send(approved)
  t.equal(await bank.sendForCode(buildReversal(approved)), '96')
  restoreReads()
  restoreWrites()
  t.equal(await bank.sendForCode(unstored), '91', 'the repeat waits until the first has expired')
  t.equal(
    bank.responses.length,
    6,
    'no response for the approval that was not stored, and for the repeat that was not read',
  )
  await waitForReversal(1)
  t.same(listOutstandingAmounts(), [125_000, 0])
})

t.test('a repeat does not delay a shutdown until a due time from before a backward clock step', async (t) => {
  const scenario = await startAcquirer(t)
  const { bank, gateway, simulator } = scenario
  const purchase = buildRequest()
  await bank.sendRequest(purchase)
  const { seq } = await gateway.store.queries.findByRrn(simulator.operations()[0].rrn)
  await gateway.store.transact({ group: seq }, ({ group: [approved] }, nowMs) => {
    const times = { attemptedAtMs: nowMs + 50_000, dueAtMs: nowMs + 50_100 }
    return { operations: [{ ...approved, ...times, state: 'EN_VUELO', result: null }] }
  })
  bank.connection.send(purchase)
  t.equal(await bank.sendForCode(buildRequest()), '00')
  await scenario.restart()
  t.equal(bank.responses.length, 2, 'the repeat ended before the expiry, and so has no response')
})
