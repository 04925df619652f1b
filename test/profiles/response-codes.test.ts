import t from 'tap'
import { readStatus } from '../../src/admin/status.ts'
import { listReviews } from '../../src/gateway/reviews.ts'
import { transmissionTime } from '../../src/iso/index.ts'
import { buildRequest, buildReversal, formatAmountField, startAcquirer } from '../acquirer/support.ts'
import { startScenario } from '../support/scenario.ts'
import { waitUntil } from '../support/wait-until.ts'

/** The simulator handles each 0100, and then `change` rewrites its response. */
const rewriteResponses = (simulator, change) =>
  simulator.script(({ mti }, handle) => (mti === '0100' ? change(handle()) : undefined))
const withFields = (fields) => (response) => ({ ...response, fields: { ...response.fields, ...fields } })

t.test('a response that may have posted money is approved or reversed', async (t) => {
  const { shop, simulator, waitForState } = await startScenario(t)
  for (const [fields, aceptaParcial, estado, aprobado] of [
    [{ 39: '16' }, false, 'APROBADA', '1250.00'],
    [{ 39: '32', 4: formatAmountField(100) }, true, 'APROBADA', '1.00'],
    [{ 39: '87', 4: formatAmountField(100) }, true, 'APROBADA', '1.00'],
    [{ 39: '87', 4: formatAmountField(100) }, false, 'INDETERMINADA', null],
    [{ 39: '85' }, false, 'INDETERMINADA', null],
    [{ 39: 'Q7' }, false, 'INDETERMINADA', null],
    [{ 39: 'Q7', 38: '000000' }, false, 'RECHAZADA', null],
    [{ 39: 'Q7', 38: '      ' }, false, 'RECHAZADA', null],
  ]) {
    rewriteResponses(simulator, withFields(fields))
    const payment = await shop.pay({ aceptaParcial })
    t.has(payment.body, { estado, monto: { aprobado } }, JSON.stringify(fields))
    if (estado !== 'INDETERMINADA') continue
    await waitForState(payment, 'REVERSADA')
    t.equal(simulator.standing(payment.body.rrn), 0)
  }
})

t.test('85 approves a zero amount, and a request without DE49 accepts any currency', async (t) => {
  const { bank, simulator, listSentMtis } = await startAcquirer(t)
  rewriteResponses(simulator, withFields({ 39: '85' }))
  t.equal(await bank.sendForCode(buildRequest({ 4: formatAmountField(0) })), '85')
  rewriteResponses(simulator, withFields({ 49: '840' }))
  t.equal(await bank.sendForCode(buildRequest({ 49: undefined })), '00')
  t.same(listSentMtis(), ['0100', '0100'])
})

t.test("an acquirer's reversal of a decline with an unlisted code is forwarded", async (t) => {
  const { bank, simulator, gateway, waitForState, listOutstandingAmounts } = await startAcquirer(t)
  rewriteResponses(simulator, withFields({ 39: 'Q7', 38: '000000' }))
  const sale = buildRequest()
  t.same([await bank.sendForCode(sale), await bank.sendForCode(buildReversal(sale))], ['Q7', '00'])
  const { id } = await gateway.store.queries.findByRrn(simulator.operations()[0].rrn)
  await waitForState(id, ({ reversal }) => reversal.state === 'REVERSADA')
  t.same(listOutstandingAmounts(), [0])
})

t.test('a message with another MTI is not the response to a request', async (t) => {
  const { bank, simulator, waitForReversal } = await startAcquirer(t, {
    listener: { deadlineMs: 150 },
    issuer: { circuitDeadlines: 10 },
  })
  for (const [index, mti] of ['0130', '0190', '1110'].entries()) {
    rewriteResponses(simulator, (response) => ({ ...response, mti }))
    t.equal(await bank.sendForCode(buildRequest()), '91', mti)
    await waitForReversal(index)
  }
})

t.test('0430 is accepted as the response to an 0400', async (t) => {
  const { shop, simulator } = await startScenario(t)
  simulator.script(({ mti }, handle) => (mti === '0400' ? { ...handle(), mti: '0430' } : undefined))
  t.has((await shop.reverse(await shop.pay())).body, { resultado: 'APROBADA', iso: { mtiRespuesta: '0430' } })
})

t.test('a contradictory second response is reported, and checked against the ledger', async (t) => {
  for (const secondFields of [{ 39: '05' }, { 38: 'OTHER1' }]) {
    const { shop, simulator, gateway, waitForState } = await startScenario(t)
    let approval: object
    rewriteResponses(simulator, (response) => (approval ??= response))
    const payment = await shop.pay()
    // The simulator sends one response for each request, so another request triggers the second response.
    rewriteResponses(simulator, () => withFields(secondFields)(approval))
    void shop.pay()
    t.has(await waitForState(payment, ({ review }) => review !== null), { state: 'APROBADA', reversal: null })
    t.match((await readStatus(gateway.store, ['main'])).needsAttention.join(), payment.body.rrn)

    await simulator.receives({ mti: '0600', rrn: payment.body.rrn })
    const review = await waitUntil('the review has the ledger result', async () =>
      (await listReviews(gateway.store, 'response', 1)).find(({ description }) =>
        description.includes('ledger'),
      ),
    )
    t.match(review.description, 'its ledger has 1250.00 928, expected 1250.00 928')
  }
})

t.test('with statements, a reversal is repeated until its response code allows confirmation', async (t) => {
  const issuer = { confirm: 'statement', reversalResponseCodes: { accepted: ['R0'] } }
  const { shop, simulator, gateway, waitForState } = await startScenario(t, { issuer })
  for (const [code, state, step] of [
    ...['06', '09', '19', '68', '90', '92'].map((code) => [code, 'REVERSANDO', 'reverse']),
    ...['00', '25', '94', 'R0'].map((code) => [code, 'REVERSO_RESPONDIDO', 'wait']),
    ['30', 'DISCREPANCIA', 'reverse'],
  ]) {
    simulator.script(({ mti }, handle) => {
      if (mti === '0100') return withFields({ 39: '91' })(handle())
      return mti === '0400' ? withFields({ 39: code })(handle()) : undefined
    })
    const hasResponse = ({ history }) => history.some(({ mti }) => mti === '0410')
    const { reversal, dueAtMs } = await waitForState(await shop.pay(), hasResponse)
    t.same([reversal.state, reversal.step, dueAtMs !== null], [state, step, step === 'reverse'], code)
  }
  t.match((await readStatus(gateway.store, ['main'])).needsAttention.join(), '1 in DISCREPANCIA')
})

t.test('commit conflicts do not move DE7 ahead of the time of sending', async (t) => {
  const { shop, simulator, gateway } = await startScenario(t)
  const { driver } = gateway.store
  const commit = driver.commit.bind(driver)
  let conflictCount = 0
  driver.commit = async (rows) =>
    rows.operations.length > 0 && conflictCount++ < 5 ? 'conflict' : commit(rows)
  const startedAtMs = Date.now()
  await shop.pay()
  t.ok(conflictCount > 5)
  const seconds = Array.from({ length: Math.ceil((Date.now() - startedAtMs) / 1000) + 1 }, (_, index) =>
    transmissionTime(Math.min(Date.now(), startedAtMs + index * 1000)),
  )
  t.ok(seconds.includes(simulator.messages({ mti: '0100' })[0].fields[7]))
})

t.test('a temporary code for a JSON capture that is sent as an advice is reversed', async (t) => {
  const issuer = { messages: { capture: { mti: '0220' } } }
  const { shop, simulator, waitForState } = await startScenario(t, { issuer })
  const hold = await shop.pay({ operacion: 'PREAUTORIZACION' })
  simulator.emit('90', { mti: '0220', applied: true })
  const capture = await shop.capture(hold)
  t.equal(capture.body.resultado, 'INDETERMINADA')
  await waitForState(capture, 'REVERSADA')
  t.equal(simulator.standing(capture.body.rrn), 0)
})
