import t from 'tap'
import { PayShieldSimulator } from '../../src/hsm-sim/simulator.ts'
import { terminalFailureLimit } from '../../src/payment-security/pin-translator.ts'
import { buildRequest, withFields } from '../acquirer/support.ts'
import { encryptPin, keys, startSecureScenario } from './support.ts'

const [bankKey, shopKey] = [keys['bank-pin'].hex, keys['shop-pin'].hex]
const issuer = { pin: { key: 'bank-pin', format: 0 } }
const simulator = { pin: { key: bankKey } }
const dukptListener = { pin: { key: 'shop-bdk', format: 0, ksnField: 62 } }

// The first two transactions of the ANSI X9.24-1 example, for PIN 1234.
const dukptPan = '4012345678909'
const dukptEntries = [
  { 2: dukptPan, 52: '1B9C1845EB993A7A', 62: 'FFFF9876543210E00001' },
  { 2: dukptPan, 52: '10A01C8D02C69107', 62: 'FFFF9876543210E00002' },
]

for (const moduleType of ['software', 'payshield']) {
  t.test(
    `${moduleType}: translates a DUKPT block from both interfaces, and replays a new entry`,
    async (t) => {
      const device = moduleType === 'payshield' ? await PayShieldSimulator.start() : undefined
      t.teardown(() => device?.close())
      const scenario = await startSecureScenario(t, { issuer, listener: dukptListener, simulator, device })
      const received = scenario.recordRequests()
      const [socketRequest, rawRequest] = [buildRequest(), buildRequest()]
      for (const entry of dukptEntries) {
        t.equal(await scenario.terminal.sendForCode(withFields(socketRequest, entry)), '00')
        const { body } = await scenario.shop.iso(
          '0100',
          withFields(rawRequest, entry).fields,
          'retried-request-key',
        )
        t.match(body, { resultado: 'APROBADA' })
      }
      const expected = [encryptPin(bankKey, '1234', dukptPan), undefined]
      t.strictSame(
        received.map(({ fields }) => [fields[52], fields[62]]),
        [expected, expected],
      )
    },
  )
}

t.test(
  'the issuer declines a wrong PIN; the gateway declines invalid blocks unsent, and limits them',
  async (t) => {
    const scenario = await startSecureScenario(t, {
      issuer,
      listener: { pin: { key: 'shop-pin' } },
      simulator,
    })
    const sendPin = (key, pin, fields, mti) =>
      scenario.terminal.sendForCode(buildRequest({ 52: encryptPin(key, pin), ...fields }, mti))
    const received = scenario.recordRequests()
    t.equal(await sendPin(shopKey, '9999'), '55')
    t.equal(received.length, 1)
    const codes = await Promise.all(Array.from({ length: 15 }, () => sendPin(bankKey, '1234')))
    t.equal(codes.filter((code) => code === '55').length, terminalFailureLimit.burstCount)
    t.equal(await sendPin(shopKey, '1234'), '75')
    t.equal(received.length, 1)
    t.equal(await sendPin(shopKey, '1234', { 41: 'CAJA0002' }), '00')
    t.equal(await sendPin(bankKey, '1234', { 41: 'CAJA0002' }, '0220'), '00')
    t.match(received.at(-1), { mti: '0220', fields: { 52: undefined } })
  },
)

t.test("DE53 is removed with a translated PIN block, and the issuer's profile may set its own", async (t) => {
  const [terminalControl, issuerControl] = ['2001030700000000', '2001010100000000']
  const messages = { request: { fields: { 53: issuerControl } } }
  for (const [issuerSettings, pinKey, expected] of [
    [issuer, shopKey, undefined],
    [{ ...issuer, messages }, shopKey, issuerControl],
    [{}, bankKey, terminalControl],
  ]) {
    const listener = { pin: { key: 'shop-pin' } }
    const scenario = await startSecureScenario(t, { issuer: issuerSettings, listener, simulator })
    const received = scenario.recordRequests()
    const fields = { 52: encryptPin(pinKey, '1234'), 53: terminalControl }
    t.equal(await scenario.terminal.sendForCode(buildRequest(fields)), '00')
    await scenario.shop.iso('0100', buildRequest(fields).fields)
    t.strictSame(
      received.map((request) => request.fields[53]),
      [expected, expected],
    )
  }
})

t.test('the daemon does not start with an unsafe or unusable setting', async (t) => {
  const device = await PayShieldSimulator.start()
  t.teardown(() => device.close())
  const cases = [
    [
      { issuer: { pin: { key: 'bank-pin', format: 1 } }, listener: dukptListener },
      /ISO 9564 forbids .* format 0 to format 1/,
    ],
    [
      { issuer: { pin: { key: 'bank-mac' } } },
      /issuers\[0\]\.pin .*"bank-mac" has usage mac; expected usage pin/,
    ],
    [{ issuer: { pin: { key: 'absent' } } }, /run "key import absent"/],
    [{ listener: { pin: { key: 'shop-bdk' } } }, /ksnField/],
    [{ listener: { pin: { key: 'shop-pin', format: 4 } } }, /16 bytes in DE52/],
    [{ device, issuer: { pin: { key: 'bank-pin', format: 4 } } }, /format 4, but .* only TDES keys/],
    [{ device, issuer: { mac: { algorithm: 'cmac', key: 'bank-mac' } } }, /cmac, but .* only TDES keys/],
  ]
  for (const [options, expected] of cases) await t.rejects(startSecureScenario(t, options), expected)
})
