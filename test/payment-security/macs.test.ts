import t from 'tap'
import { PayShieldSimulator } from '../../src/hsm-sim/simulator.ts'
import {
  defaultFraming,
  defineDialect,
  encode,
  frameMessage,
  loadDialect,
  replyTo,
} from '../../src/iso/index.ts'
import { MacField } from '../../src/iso/mac-field.ts'
import { listClosedBatches } from '../../src/store/batch-queries.ts'
import { buildRequest, buildReversal, waitForLogEntry, withFields } from '../acquirer/support.ts'
import { runCli } from '../support/cli.ts'
import { startMockHost } from '../support/mock-host.ts'
import { waitUntil } from '../support/wait-until.ts'
import { buildMacSettings, dialect, hasValidMac, keys, signMessage, startSecureScenario } from './support.ts'

const [bankKey, shopKey] = [keys['bank-mac'].hex, keys['shop-mac'].hex]
const issuer = { mac: buildMacSettings('bank-mac') }
const listener = { mac: buildMacSettings('shop-mac') }
const simulator = { mac: buildMacSettings(bankKey) }

t.test('each side gets its own MAC, in DE64 or DE128', async (t) => {
  const scenario = await startSecureScenario(t, { issuer, listener, simulator })
  const received = scenario.recordRequests()
  const request = buildRequest()
  for (const message of [request, request, buildReversal(request)]) {
    const response = await scenario.terminal.sendRequest(signMessage(message, shopKey))
    t.equal(response.fields[39], '00')
    t.ok(hasValidMac(response, shopKey))
  }
  await waitUntil('the reversal is sent', () => received.length > 1)
  t.match(received, [
    { mti: '0100', fields: { 64: String } },
    { mti: '0400', fields: { 128: String } },
  ])
  t.ok(received.every((message) => hasValidMac(message, bankKey)))
  const echo = await scenario.terminal.sendRequest({ mti: '0800', fields: { 11: '000001', 70: '301' } })
  t.strictSame(echo.fields, { 11: '000001', 39: '00', 70: '301' })
})

t.test('a request with a wrong or missing MAC gets 63 and has no effect, even as a replay', async (t) => {
  const scenario = await startSecureScenario(t, { listener })
  const { sendForCode } = scenario.terminal
  const received = scenario.recordRequests()
  const request = buildRequest()
  const signed = signMessage(request, shopKey)
  const forgeries = [
    request,
    signMessage(request, bankKey),
    withFields(signed, { 4: '000000000001' }),
    withFields(signed, { 102: '1' }),
  ]
  for (const forgery of forgeries) t.equal(await sendForCode(forgery), '63')
  t.strictSame(await scenario.gateway.store.queries.paginated.listAfterSeq(0, 1), [])
  t.equal(await sendForCode(signed), '00')
  for (const forgery of [...forgeries, buildReversal(request)]) t.equal(await sendForCode(forgery), '63')
  t.strictSame(
    received.map(({ mti, fields }) => [mti, fields[64]]),
    [['0100', undefined]],
  )
})

t.test('a response with a wrong MAC is ignored and reported, and its operation ends reversed', async (t) => {
  const scenario = await startSecureScenario(t, { issuer, client: { deadlineMs: 300 } })
  scenario.simulator.script((request, post) =>
    signMessage(post(), request.mti === '0100' ? shopKey : bankKey),
  )
  const payment = await scenario.shop.pay()
  t.equal(payment.body.resultado, 'INDETERMINADA')
  const operation = await scenario.waitForState(payment, 'REVERSADA')
  t.equal(operation.observedResponse, 'none')
  t.equal(scenario.simulator.standing(operation.rrn), 0)
  await waitForLogEntry(scenario, /unauthenticated message from the issuer ignored: .*0110 has a wrong MAC/)
})

t.test("a host's request with a wrong or missing MAC gets 63, and closes no batch", async (t) => {
  const host = await startMockHost(t)
  const scenario = await startSecureScenario(t, { issuer: { ...issuer, port: host.port, connections: 1 } })
  await waitUntil('the gateway signs on', () => host.connection !== undefined)
  const request = { mti: '0500', fields: { 7: '0107120000', 11: '000001', 50: '928' } }
  for (const { mti, fields } of [request, signMessage(request, shopKey)]) {
    const response = await host.sendRequest(mti, fields)
    t.match(response, { mti: '0510', fields: { 39: '63' } })
    t.notOk(response.fields[64], 'with a MAC, it would also verify as a decline from the host')
  }
  t.same(await listClosedBatches(scenario.gateway.store, 'main', 1), [])
})

t.test('a late response is applied only if its MAC is valid', async (t) => {
  const scenario = await startSecureScenario(t, { issuer, client: { deadlineMs: 100 } })
  for (const key of [shopKey, bankKey]) {
    const { promise, resolve } = Promise.withResolvers()
    scenario.simulator.script(async (request, post) =>
      request.mti === '0100'
        ? signMessage(replyTo(request, { 39: await promise }), key)
        : signMessage(post(), bankKey),
    )
    await scenario.shop.pay()
    resolve('05')
    await waitForLogEntry(scenario, key === shopKey ? /wrong MAC/ : /late or duplicate response/)
  }
  t.equal(scenario.logs.filter(({ msg }) => msg === 'late or duplicate response').length, 1)
})

t.test('with networkManagement, sign-ons and echoes have a MAC', async (t) => {
  const settings = { networkManagement: true }
  const scenario = await startSecureScenario(t, {
    issuer: { mac: buildMacSettings('bank-mac', settings) },
    listener: { mac: buildMacSettings('shop-mac', settings) },
    simulator: { mac: buildMacSettings(bankKey, settings) },
    linked: false,
  })
  t.equal((await scenario.shop.pay()).body.resultado, 'APROBADA')
  const echo = { mti: '0800', fields: { 11: '000001', 70: '301' } }
  t.equal(await scenario.terminal.sendForCode(echo), '63')
  t.equal(await scenario.terminal.sendForCode(signMessage(echo, shopKey)), '00')
})

t.test('while the module is down, a request is NO_ENVIADA and a reversal waits', async (t) => {
  const device = await PayShieldSimulator.start()
  t.teardown(() => device.close())
  const scenario = await startSecureScenario(t, { issuer, simulator, device })
  const approved = await scenario.shop.pay()
  t.equal(approved.body.resultado, 'APROBADA')
  const received = scenario.recordRequests()
  for (const mode of ['unresponsive', 'unavailable']) {
    device.setMode(mode)
    t.match((await scenario.shop.pay({}, 'retried-request-key')).body, {
      resultado: 'NO_ENVIADA',
      mensaje: /módulo de seguridad/,
    })
  }
  const reversing = scenario.shop.reverse(approved)
  await scenario.waitForState(approved, ({ reversal }) => reversal !== null)
  await waitForLogEntry(scenario, /issuer degraded: .*the security module is unreachable/)
  t.strictSame(received, [])
  device.setMode('normal')
  await Promise.all([reversing, scenario.waitForState(approved, 'REVERSADA')])
  t.equal((await scenario.shop.pay({}, 'retried-request-key')).body.resultado, 'APROBADA')
})

t.test('"profile check" uses the stored keys', async (t) => {
  const { configPath } = await startSecureScenario(t, { issuer, simulator })
  const { stdout, code } = await runCli(['profile', 'check', '--issuer', 'main', '--config', configPath])
  t.match({ stdout, code }, { stdout: /passed the check/, code: 0 })
})

t.test('the layout settings select the MAC input and its encoding', async (t) => {
  const field = new MacField(dialect, { length: 4, encoding: 'hex', fields: [0, 11, 2, 38] })
  const { input, insertMac } = field.prepareMessage({
    mti: '0200',
    fields: { 2: '4111', 3: '000000', 11: '000007' },
  })
  t.equal(input.toString(), '0200000007044111')
  const mac = Buffer.from('0AB1C2D3', 'hex')
  const message = insertMac(mac)
  t.equal(encode(dialect, message).subarray(-8).toString(), '0AB1C2D3')
  t.strictSame(field.readMac(message, encode(dialect, message)), { input, mac })
})

t.test('chosen fields are authenticated as received, whatever their filler', async (t) => {
  const peerDialect = defineDialect({ extend: 'iso87-bcd', fields: { 2: { bcdFiller: '0' } } })
  const message = { mti: '0200', fields: { 2: '378282246310005', 11: '000007', 64: '11'.repeat(8) } }
  const field = new MacField(loadDialect('iso87-bcd'), { length: 8, fields: [11, 0, 2] })
  const { input } = field.readMac(message, encode(peerDialect, message))
  t.equal(input.toString('hex'), '000007 0200 153782822463100050'.replaceAll(' ', ''))
})

t.test('a rejection has a MAC only if that MAC covers the MTI', async (t) => {
  for (const [fields, hasMac] of [
    [[0, 4, 11], true],
    [[4, 11], false],
  ]) {
    const scenario = await startSecureScenario(t, {
      listener: { mac: buildMacSettings('shop-mac', { fields }) },
    })
    const request = buildRequest()
    const rejection = await scenario.terminal.sendRequest(request)
    t.equal(await scenario.terminal.sendForCode(withFields(request, { 64: rejection.fields[64] })), '63')
    t.equal(64 in rejection.fields, hasMac)
  }
})

t.test('a signed message has the frame of its fields', async (t) => {
  const framing = { ...defaultFraming, tpdu: '6000010002', trailer: '03' }
  for (const name of ['iso87-ascii', 'iso87-bcd', 'iso87-ebcdic']) {
    const wire = { dialect: loadDialect(name), framing }
    for (const fields of [{ 11: '000007' }, { 11: '000007', 64: '11'.repeat(8), 70: '301' }]) {
      const { insertMac } = new MacField(wire.dialect, { length: 4 }).prepareMessage({ mti: '0200', fields })
      const signed = insertMac(Buffer.from('0AB1C2D3', 'hex'))
      for (const headers of [undefined, '6000020001'])
        t.same(frameMessage(wire, signed, headers), frameMessage(wire, { ...signed }, headers), name)
    }
  }
})
