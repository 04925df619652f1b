import { join } from 'node:path'
import t from 'tap'
import { PayShieldSimulator } from '../../src/hsm-sim/simulator.ts'
import { readAuditLog } from '../../src/store/audit-log.ts'
import { buildRequest, createSteppableClock } from '../acquirer/support.ts'
import { waitUntil } from '../support/wait-until.ts'
import {
  buildMacSettings,
  computeKcv,
  decryptTdes,
  encryptPin,
  encryptTdes,
  hasValidMac,
  keys,
  signMessage,
  startSecureScenario,
} from './support.ts'

const bankKey = keys['bank-mac'].hex
const buildHostOptions = (keyExchange = {}) => ({
  issuer: {
    mac: buildMacSettings('bank-mac'),
    keyExchange: { kek: 'bank-zmk', target: 'mac', ...keyExchange },
  },
  simulator: { mac: buildMacSettings(bankKey), keyExchange: { kek: keys['bank-zmk'].hex, target: 'mac' } },
})
const buildKeyRequest = (fields) => ({ mti: '0800', fields: { 11: '000001', 70: '101', ...fields } })

for (const moduleType of ['software', 'payshield']) {
  t.test(`${moduleType}: the host changes the key while a payment is in flight`, async (t) => {
    const device = moduleType === 'payshield' ? await PayShieldSimulator.start() : undefined
    t.teardown(() => device?.close())
    const scenario = await startSecureScenario(t, { ...buildHostOptions(), device })
    const releaseRequests = scenario.holdRequests('0100')
    const paying = scenario.shop.pay()
    await scenario.simulator.receives({ mti: '0100' })
    const { kcv, isAccepted } = await scenario.simulator.changeKey()
    t.ok(isAccepted)
    t.equal(await scenario.getStoredKcv('bank-mac'), kcv)
    t.match(await readAuditLog(scenario.gateway.store, 1), [
      { actor: 'issuer main', action: 'key exchange', details: { kcv } },
    ])
    releaseRequests()
    const payment = await paying
    t.equal(payment.body.resultado, 'APROBADA')

    await scenario.daemon.stop()
    await scenario.start()
    const received = scenario.recordRequests()
    await scenario.shop.reverse(payment)
    await scenario.waitForState(payment, 'REVERSADA')
    t.notOk(received.some((message) => hasValidMac(message, bankKey)))
  })
}

t.test('a key with a wrong KCV is rejected, and the old key stays', async (t) => {
  const options = buildHostOptions()
  options.simulator.keyExchange.kek = keys['shop-tmk'].hex
  const scenario = await startSecureScenario(t, options)
  t.match(await scenario.simulator.changeKey(), { isAccepted: false, responseCode: '63' })
  t.equal(await scenario.getStoredKcv('bank-mac'), computeKcv(bankKey))
  t.equal((await scenario.shop.pay()).body.resultado, 'APROBADA')
})

t.test('requests a key at sign-on, before any payment, and then on a schedule', async (t) => {
  const scenario = await startSecureScenario(
    t,
    buildHostOptions({ requestAtSignOn: true, requestIntervalMs: 1000 }),
  )
  const received = scenario.recordRequests()
  t.equal((await scenario.shop.pay()).body.resultado, 'APROBADA')
  t.notOk(hasValidMac(received[0], bankKey))
  const firstKcv = await scenario.getStoredKcv('bank-mac')
  await waitUntil('the key changes again', async () => (await scenario.getStoredKcv('bank-mac')) !== firstKcv)
  t.equal((await scenario.shop.pay()).body.resultado, 'APROBADA')
})

t.test('each terminal receives a PIN key of its own', async (t) => {
  const { terminal } = await startSecureScenario(t, {
    issuer: { pin: { key: 'bank-pin' } },
    listener: { pin: { key: 'shop-pin' }, keyExchange: { kek: 'shop-tmk' } },
    simulator: { pin: { key: keys['bank-pin'].hex } },
  })
  const sendPin = (terminalId, key) =>
    terminal.sendForCode(buildRequest({ 41: terminalId, 52: encryptPin(key, '1234') }))
  const { fields } = await terminal.sendRequest(buildKeyRequest({ 41: 'CAJA0001' }))
  const newKey = decryptTdes(keys['shop-tmk'].hex, fields[125].slice(0, 32))
  t.equal(fields[125].slice(32), computeKcv(newKey))
  t.equal(await sendPin('CAJA0001', newKey), '00')
  t.equal(await sendPin('CAJA0001', keys['shop-pin'].hex), '00', 'the previous key')
  t.equal(await sendPin('CAJA0002', keys['shop-pin'].hex), '00')
  t.equal(await sendPin('CAJA0002', newKey), '55')
})

t.test('an acquirer sends a MAC key, and a repeat keeps the previous key', async (t) => {
  const { terminal } = await startSecureScenario(t, {
    listener: { mac: buildMacSettings('shop-mac'), keyExchange: { kek: 'shop-tmk', target: 'mac' } },
  })
  const request = buildKeyRequest({ 125: encryptTdes(keys['shop-tmk'].hex, bankKey) + computeKcv(bankKey) })
  t.equal(await terminal.sendForCode(withMalformedKey(request)), '63')
  t.equal(await terminal.sendForCode(request), '00')
  t.equal(await terminal.sendForCode(request), '00')
  for (const key of [bankKey, keys['shop-mac'].hex]) {
    const response = await terminal.sendRequest(signMessage(buildRequest(), key))
    t.equal(response.fields[39], '00')
    t.ok(hasValidMac(response, key))
  }
})

t.test('exchanges a TR-31 key block', async (t) => {
  const scenario = await startSecureScenario(t, {
    listener: { pin: { key: 'shop-pin' }, keyExchange: { kek: 'shop-tmk', format: 'tr31' } },
  })
  const { fields } = await scenario.terminal.sendRequest(buildKeyRequest())
  t.match(fields[125], /^B\d{4}P0T/)
  const issuedKcv = await scenario.getStoredKcv('shop-pin')
  await scenario.terminal.sendRequest(buildKeyRequest())
  t.not(await scenario.getStoredKcv('shop-pin'), issuedKcv)
  t.equal(await scenario.terminal.sendForCode(buildKeyRequest({ 125: fields[125] })), '00')
  t.equal(await scenario.getStoredKcv('shop-pin'), issuedKcv)
})

t.test('a key that does not fit its field is not stored', async (t) => {
  const dialect = join(
    t.testdir({ 'short.yaml': '{ extend: iso87-ascii, fields: { 125: { length: 80 } } }' }),
    'short.yaml',
  )
  const scenario = await startSecureScenario(t, {
    listener: { dialect, pin: { key: 'shop-pin' }, keyExchange: { kek: 'shop-tmk', format: 'tr31' } },
  })
  t.equal(await scenario.terminal.sendForCode(buildKeyRequest()), '96')
  t.equal(await scenario.getStoredKcv('shop-pin'), computeKcv(keys['shop-pin'].hex))
})

t.test('a terminal that repeats an authenticated key request gets the same key', async (t) => {
  const { terminal } = await startSecureScenario(t, {
    listener: {
      mac: buildMacSettings('shop-mac', { networkManagement: true }),
      keyExchange: { kek: 'shop-tmk', target: 'mac' },
    },
  })
  const request = signMessage(buildKeyRequest({ 41: 'CAJA0001' }), keys['shop-mac'].hex)
  const { fields } = await terminal.sendRequest(request)
  for (let repeat = 0; repeat < 2; repeat++)
    t.match((await terminal.sendRequest(request)).fields, { 39: '00', 125: fields[125] })
  const newKey = decryptTdes(keys['shop-tmk'].hex, fields[125].slice(0, 32))
  const next = await terminal.sendRequest(signMessage(request, newKey))
  t.equal(next.fields[39], '00')
  t.not(next.fields[125], fields[125])
})

t.test('a repeat of the current key does not make an expired previous key valid again', async (t) => {
  const clock = createSteppableClock()
  const { terminal } = await startSecureScenario(t, {
    dependencies: { clock },
    listener: { mac: buildMacSettings('shop-mac'), keyExchange: { kek: 'shop-tmk', target: 'mac' } },
  })
  const request = buildKeyRequest({ 125: encryptTdes(keys['shop-tmk'].hex, bankKey) + computeKcv(bankKey) })
  t.equal(await terminal.sendForCode(request), '00')
  clock.step(600_000)
  t.equal(await terminal.sendForCode(request), '00')
  t.equal(await terminal.sendForCode(signMessage(buildRequest(), keys['shop-mac'].hex)), '63')
  t.equal(await terminal.sendForCode(signMessage(buildRequest(), bankKey)), '00')
})

function withMalformedKey({ fields }) {
  return buildKeyRequest({ 125: fields[125].slice(1) })
}
