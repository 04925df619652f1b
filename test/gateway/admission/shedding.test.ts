import t from 'tap'
import {
  buildRequest,
  buildReversal,
  createSteppableClock,
  startAcquirer,
  withFields,
} from '../../acquirer/support.ts'
import { getOperationId, pan } from '../../support/scenario.ts'
import { holdOperationCommits } from '../../support/store.ts'
import { waitUntil } from '../../support/wait-until.ts'

const noLocalTime = { 12: undefined, 13: undefined }
const isoFields = { 2: pan, 3: '000000', 4: '000000001000', 49: '928' }
const shedResponse = { status: 503, body: { codigo: 'SATURADO', estado: 'NO_ENVIADA' } }

/** `whileOverloaded` runs an action whose requests have been unread for longer than their deadline. */
async function startOverloadable(t, options = {}) {
  let unreadMs = 0
  const clock = { ...createSteppableClock(), getUnreadMs: () => unreadMs }
  const scenario = await startAcquirer(t, { ...options, dependencies: { clock } })
  return Object.assign(scenario, {
    clock,
    async whileOverloaded(action, overloadedUnreadMs = 3000) {
      unreadMs = overloadedUnreadMs
      const result = await action()
      unreadMs = 0
      return result
    },
    async countOperations() {
      return Number((await scenario.gateway.store.driver.query('SELECT count(*) FROM operations', []))[0][0])
    },
  })
}

t.test('a shed HTTP payment writes nothing, is counted, and leaves its key unused', async (t) => {
  const scenario = await startOverloadable(t, { config: { admin: { port: 0 } } })
  const { shop, whileOverloaded, gateway, bank } = scenario
  const transact = t.capture(gateway.store, 'transact', gateway.store.transact)
  const key = 'a-key-that-is-shed'
  const shed = await whileOverloaded(() => shop.pay({}, key))
  t.match(shed, shedResponse)
  t.equal(shed.headers.get('retry-after'), '1')
  t.match(await whileOverloaded(() => shop.iso('0100', isoFields)), shedResponse)
  t.equal(await whileOverloaded(() => bank.sendForCode(buildRequest())), '91')
  t.notOk(transact().some(({ args: [readSet] }) => readSet.key))
  t.equal(await scenario.countOperations(), 0)

  const metrics = await (await fetch(`${scenario.daemon.addresses.admin}/metrics`)).text()
  t.match(metrics, 'autorizador_rejected_requests_total{client="shop",code="SATURADO"} 2')
  t.match(metrics, 'autorizador_rejected_requests_total{client="shop",code="91"} 1')
  t.equal(scenario.logs.filter(({ msg }) => msg === 'gateway overloaded').length, 1)
  const listing = await whileOverloaded(() => shop.list({}))
  t.match(listing, { status: 429, body: { codigo: 'LIMITE_EXCEDIDO', estado: undefined } })
  t.match(await shop.pay({}, key), { status: 200, body: { estado: 'APROBADA' } })
})

t.test(
  'the rejection of an HTTP request that was long unread waits until just before its deadline',
  async (t) => {
    const { shop, whileOverloaded } = await startOverloadable(t, { client: { deadlineMs: 5000 } })
    const shed = await whileOverloaded(() => shop.pay(), 4510)
    t.match(shed, shedResponse)
    t.ok(shed.body.latenciaMs >= 4700, `latenciaMs=${shed.body.latenciaMs}`)
  },
)

t.test('a stored key replays under overload, also after a restart', async (t) => {
  const scenario = await startOverloadable(t)
  const { shop, whileOverloaded } = scenario
  const [key, message] = ['a-key-that-is-stored', buildRequest()]
  const approved = await shop.pay({}, key)
  t.equal(await scenario.bank.sendForCode(message), '00')
  const bank = await scenario.restart()
  t.equal((await whileOverloaded(() => shop.pay({}, key))).text, approved.text)
  t.equal(await whileOverloaded(() => bank.sendForCode(message)), '00')
  t.equal(await bank.sendForCode(message), '00')
  t.same(scenario.listSentMtis(), ['0100', '0100'])
})

t.test('a key whose reservation is not committed yet is not reported as unsent', async (t) => {
  const { shop, gateway, whileOverloaded, holdRequests } = await startOverloadable(t)
  const { held, released } = holdOperationCommits(gateway.store)
  const releaseRequests = holdRequests('0100')
  const key = 'a-key-being-reserved'
  const first = shop.pay({}, key)
  await held.promise
  const submit = t.capture(gateway.payments, 'submit', gateway.payments.submit)
  const retry = whileOverloaded(() => shop.pay({}, key))
  await waitUntil('the retry is submitted', () => submit.calls.length > 0)
  released.resolve()
  t.match(await retry, { status: 202, body: { estado: 'EN_VUELO' } })
  releaseRequests()
  t.match(await first, { body: { estado: 'APROBADA' } })
})

t.test('the repeat of a message in flight waits for its approval', async (t) => {
  const scenario = await startOverloadable(t)
  const { bank, gateway } = scenario
  const releaseRequests = scenario.holdRequests('0100')
  const [message, reserved] = [buildRequest(), scenario.waitForReservation()]
  const first = bank.sendForCode(message)
  await reserved
  const submit = t.capture(gateway.payments, 'submitAcquirerRequest', gateway.payments.submitAcquirerRequest)
  const repeat = scenario.whileOverloaded(() => bank.sendForCode(message))
  await waitUntil('the repeat is submitted', () => submit.calls.length > 0)
  releaseRequests()
  t.same([await first, await repeat], ['00', '00'])
  t.same(scenario.listOutstandingAmounts(), [125_000])
})

t.test('no copy of a shed message is approved, also after a restart', async (t) => {
  const scenario = await startOverloadable(t)
  const messages = [buildRequest(), buildRequest(noLocalTime)]
  const sendAll = (bank, mti, fields = {}) =>
    Promise.all(messages.map((message) => bank.sendForCode(withFields(message, fields, mti))))
  t.same(await scenario.whileOverloaded(() => sendAll(scenario.bank)), ['91', '91'])
  t.same(await sendAll(scenario.bank), ['91', '91'])
  const bank = await scenario.restart()
  t.same(await sendAll(bank, '0101', { 7: '1020180800' }), ['91', '91'])
  t.equal(await scenario.countOperations(), 0)
  t.same(await sendAll(bank, '0100', { 41: 'CAJA0002' }), ['00', '00'], 'another terminal shares the records')

  scenario.clock.advance(601_000)
  t.same(await sendAll(bank, '0101'), ['91', '91'])
  t.same(await sendAll(bank), ['91', '00'], 'without a local time, the repeat window has ended')
})

t.test('a message that has no digest gets a stored rejection', async (t) => {
  const scenario = await startOverloadable(t)
  const { bank, whileOverloaded, clock } = scenario
  const reused = buildRequest(noLocalTime)
  t.equal(await bank.sendForCode(reused), '00')
  clock.advance(601_000)
  t.equal(await whileOverloaded(() => bank.sendForCode(reused)), '91')
  t.equal(await bank.sendForCode(withFields(reused, {}, '0101')), '91', 'not the earlier approval')
  t.equal(await scenario.countOperations(), 2)

  const template = buildRequest()
  const messages = Array.from({ length: 1002 }, (_, index) =>
    withFields(template, { 41: String(index).padStart(8, '0') }),
  )
  const sendAll = async () => new Set(await Promise.all(messages.map(bank.sendForCode)))
  t.same(await whileOverloaded(sendAll), new Set(['91']))
  t.equal(await scenario.countOperations(), 4, 'a record holds 1,000 digests')
  t.same(await sendAll(), new Set(['91']))
})

t.test('the repeat of a message that a digest rejected does not get an earlier approval', async (t) => {
  const { bank, whileOverloaded, clock, listOutstandingAmounts } = await startOverloadable(t)
  const message = buildRequest(noLocalTime)
  const repeat = withFields(message, {}, '0101')
  t.equal(await bank.sendForCode(message), '00')
  clock.advance(540_000)
  t.equal(await whileOverloaded(() => bank.sendForCode(message)), '00', 'a copy, whose digest is stored')

  clock.advance(120_000)
  t.equal(await bank.sendForCode(message), '91', 'a new sale, within the window of the digest')
  t.equal(await bank.sendForCode(repeat), '91')
  t.same(listOutstandingAmounts(), [125_000])
})

t.test('reversals and advices are admitted under overload, and reversals over the rate limit', async (t) => {
  const scenario = await startOverloadable(t)
  const { shop, bank, whileOverloaded } = scenario
  const [key, message] = ['a-key-that-is-stored', buildRequest()]
  const [json, iso] = [await shop.pay({}, key), await shop.iso('0100', isoFields)]
  await bank.sendForCode(message)
  await scenario.updateClients((admin) => admin.set('shop', { ratePerSecond: 0 }))
  t.equal((await shop.pay()).status, 429)
  t.equal((await shop.pay({}, key)).text, json.text, 'a 429 would hide the charge')

  await whileOverloaded(async () => {
    await shop.reverse(json)
    await shop.iso('0400', { ...isoFields, 37: iso.body.rrn })
    t.equal(await bank.sendForCode(buildReversal(message)), '00')
    t.equal(await bank.sendForCode(buildRequest({}, '0220')), '00')
  })
  for (const operation of [json, iso]) await scenario.waitForState(getOperationId(operation), 'REVERSADA')
  await scenario.waitForReversal(2)
})

t.test('if the store cannot be read, a stored key is not shed', async (t) => {
  const scenario = await startOverloadable(t)
  const { bank, gateway, shop } = scenario
  const message = buildRequest()
  t.equal(await bank.sendForCode(message), '00')
  const key = 'a-key-that-is-stored'
  await shop.pay({}, key)
  for (const method of ['read', 'query', 'queryInBackground'])
    t.capture(gateway.store.driver, method, () => Promise.reject(new Error('injected failure')))
  await scenario.whileOverloaded(async () => {
    t.match(await shop.pay({}, key), { status: 503, body: { codigo: 'ALMACEN_NO_DISPONIBLE' } })
    bank.connection.send(message)
    bank.connection.flush()
    bank.socket.end()
    await bank.connection.closed
  })
  t.equal(bank.responses.length, 1)
})
