import t from 'tap'
import { buildTimeline } from '../../src/admin/timeline.ts'
import { buildRequest, createSteppableClock } from '../acquirer/support.ts'
import { pan } from '../support/scenario.ts'
import { waitUntil } from '../support/wait-until.ts'
import { compositeDialect, startWithProfile } from './fixture-files.ts'

t.jobs = 3

const exampleProfile = `
dialect: dialect.yaml
timeZone: America/Mexico_City
messages:
  purchase: { mti: "0200", fields: { 19: "484", 22: "812", 25: null, 62: "REF{reference}", 48.92: "{card.cvv}" } }
  reversal: { mti: "0420", fields: { 11: "{original.request.11}", 63: "{original.response.63}" } }
  echo: { fields: { 3: "990000", 70: null } }
response: { rrn: "{37}" }
`

t.test(
  'a profile sets the MTIs, fields, local time and echo, and its stored values survive a restart',
  async (t) => {
    const scenario = await startWithProfile(t, exampleProfile, {
      // Without cvvField, the pre-authorization takes the purchase's CVV path.
      files: { 'dialect.yaml': compositeDialect.replace('cvvField: 48.92', '') },
      simulator: { assignRrn: true, reverseByStan: true },
      issuer: { echoMs: 100 },
      dependencies: { clock: createSteppableClock(Date.UTC(2027, 0, 7, 4, 50, 0)) },
    })
    const { shop, listSentFields, simulator } = scenario
    scenario.addResponseFields({ 63: 'TRACE7' })
    const paid = await shop.pay({ referenciaCliente: 'A-1' })
    const [purchase] = listSentFields('0200')
    t.hasStrict(purchase, { 13: '0106', 19: '484', 22: '812', 48: '9203739', 62: 'REFA-1' })
    t.match(purchase[12], /^2250\d\d$/)
    t.notOk(25 in purchase)
    await shop.pay({ operacion: 'PREAUTORIZACION' })
    t.equal(listSentFields('0100')[0][48], '9203739')

    await scenario.restart()
    await shop.reverse(paid)
    await scenario.waitForState(paid, 'REVERSADA')
    t.hasStrict(listSentFields('0420'), [{ 11: purchase[11], 37: paid.body.rrnEmisor, 63: 'TRACE7' }])
    t.equal(simulator.operations()[0].standingMinor, 0)
    const echo = await waitUntil('an echo is sent', () => listSentFields('0800').find((fields) => fields[3]))
    t.same([echo[3], echo[70]], ['990000', undefined])
  },
)

t.test("a client's time zone overrides the profile's", async (t) => {
  const { shop, listSentFields } = await startWithProfile(t, 'timeZone: America/Mexico_City', {
    client: { timeZone: 'Asia/Tokyo' },
    dependencies: { clock: createSteppableClock(Date.UTC(2027, 0, 7, 4, 50, 0)) },
  })
  await shop.pay()
  t.match(listSentFields('0100')[0], { 7: /^01070450/, 12: /^1350/, 13: '0107' })
})

t.test('an entry overrides its profile, which overrides the one that it extends', async (t) => {
  const base =
    'messages: { request: { fields: { 19: 484, 60: base, 61: base, 62: base } } }\nresponse: { rrn: "{37}" }'
  const profile = `
extend: base.yaml
purchaseMti: 0200
response: { rrn: null }
messages:
  purchase:
    fields: { 60: pen\u0303a, 61: profile, 62: ~, 22: 12 }`
  const { shop, bank, listSentFields } = await startWithProfile(t, profile, {
    files: { 'base.yaml': base },
    issuer: { messages: { purchase: { fields: { 61: 'entry', 43: null } } } },
  })
  const paid = await shop.pay()
  await shop.refund(paid)
  await bank.sendRequest(buildRequest({ 43: 'x'.repeat(40), 60: 'terminal' }, '0200'))
  const [purchase, refund, forwarded] = listSentFields('0200')
  const pickValues = (fields) => [19, 60, 61, 62].map((number) => fields[number])
  t.same(pickValues(purchase), ['484', 'pe\u00f1a', 'entry', undefined])
  t.same([purchase[22], purchase[43], paid.body.rrnEmisor], ['012', undefined, undefined])
  t.same(pickValues(refund), ['484', 'base', 'base', 'base'])
  t.same([forwarded[60], forwarded[61], forwarded[43]], ['terminal', 'entry', undefined])
})

t.test('a path with leading zeros names the same field', async (t) => {
  const profile = `
dialect: dialect.yaml
messages:
  purchase: { fields: { 022: "812", 025: null, 048.01: one, 062: "{ card.cvv }" } }
  refund: { fields: { 63: "{original.request.003}{original.request.48.1}" } }`
  const scenario = await startWithProfile(t, profile)
  const paid = await scenario.shop.pay()
  await scenario.restart()
  await scenario.shop.refund(paid)
  const [purchase] = scenario.listSentFields('0100')
  t.strictSame(
    [22, 25, 48, 62].map((number) => purchase[number]),
    ['812', undefined, '0103one', '739'],
  )
  t.equal(scenario.listSentFields('0200')[0][63], '000000one')
})

t.test('a response value that holds the PAN or exceeds its width is not stored', async (t) => {
  const profile =
    'response: { rrn: "{62}", approvalCode: "{62}", avsResult: "{63:2}", amount: ["{61:12}", "{4}"] }'
  const { shop, addResponseFields, waitForState } = await startWithProfile(t, profile)
  addResponseFields({ 62: pan, 63: 'ABC' })
  const paid = await shop.pay()
  t.equal(paid.body.estado, 'APROBADA')
  t.hasStrict(await waitForState(paid, 'APROBADA'), { hostRrn: null, result: { authorizationCode: null } })
  t.notOk(paid.text.includes(pan))

  addResponseFields({ 61: '1'.repeat(13) })
  const unreadableAmount = await shop.pay()
  t.equal(unreadableAmount.body.resultado, 'INDETERMINADA')
  await waitForState(unreadableAmount, 'REVERSADA')
})

t.test('a binary response field that holds the PAN is not stored, in any encoding', async (t) => {
  const profile = `
dialect: binary.yaml
messages: { reversal: { fields: { 62: "{original.response.62}" } } }
response: { rrn: "{62}", networkReference: "{62}" }`
  const files = {
    'binary.yaml':
      '{ extend: iso87-ascii, fields: { 62: { type: b, length: 99, encoding: hex, prefixCounts: characters } } }',
  }
  const options = { files, client: { deadlineMs: 30_000 } }
  const { shop, addResponseFields, waitForState } = await startWithProfile(t, profile, options)
  const isStored = async (hex) => {
    addResponseFields({ 62: hex })
    return JSON.stringify(await waitForState(await shop.pay(), 'APROBADA')).includes(hex)
  }
  for (const [encoding, zone] of Object.entries({ bcd: '', ascii: '3', ebcdic: 'F' }))
    t.notOk(await isStored(`C1${pan.replaceAll(/\d/g, `${zone}$&`)}`), encoding)
  t.ok(await isStored('F1F2F3F4'.repeat(4)), 'other digits')
})

t.test('maps, conditions, fallbacks and widths select and pad values', async (t) => {
  const profile = `
messages:
  purchase:
    fields:
      19: { value: "{currency.alpha}", map: { USD: 840, EUR: null }, default: 1 }
      47: { value: "{currency.alpha}", map: { USD: dollar }, default: null }
      60: [{ value: partial, when: { acceptsPartial: True } }, { value: whole, when: { source: [JSON, iso] } }]
      61: { value: "{kind}", map: { compra: A\u00a0B } }
      62: "{reference|terminal:10}|{amount:8}|{{{amount[0:2]}}}"`
  const { shop, bank, listSentFields } = await startWithProfile(t, profile)
  await shop.pay({ moneda: '840', referenciaCliente: 'R1', aceptaParcial: true })
  await shop.pay()
  await shop.pay({ moneda: '978' })
  await bank.sendRequest(buildRequest({ 37: undefined }))
  t.strictSame(
    listSentFields('0100').map((fields) => [19, 47, 60, 62].map((number) => fields[number])),
    [
      ['840', 'dollar', 'partial', 'R1        |00125000|{12}'],
      ['001', undefined, 'whole', '00000001  |00125000|{12}'],
      [undefined, undefined, 'whole', '00000001  |00125000|{12}'],
      ['001', undefined, undefined, '00000001  |00125000|{12}'],
    ],
  )
  t.equal(listSentFields('0100')[0][61], 'A B')
})

t.test('inserted text stays inside its subfield, and text that is too long is rejected unsent', async (t) => {
  const profile = `
dialect: dialect.yaml
messages:
  purchase: { fields: { 48.1: one, 48.10: "{reference}", 61.1: "{reference}", 61.2: 7 } }`
  const { shop, listSentFields } = await startWithProfile(t, profile)
  await shop.pay({ referenciaCliente: '9203111' })
  const rejected = await shop.pay({ referenciaCliente: '123456789' })
  t.equal(rejected.status, 400)
  t.match(rejected.text, /61\.1/)
  t.same(
    listSentFields('0100').map((fields) => [fields[48], fields[61]]),
    [['92037390103one10079203111', '9203111 007']],
  )
})

t.test(
  'only the subfields that later messages read are stored, and never one that holds the PAN',
  async (t) => {
    const profile = `
dialect: dialect.yaml
messages:
  purchase: { fields: { 48.1: unread, 48.10: "T{stan}" } }
  refund: { fields: { 48.10: "{original.request.48.10}", 48.1: "{original.response.48.1}", 63: "{original.response.63}" } }`
    const scenario = await startWithProfile(t, profile)
    scenario.addResponseFields({ 48: '0104host9203739', 63: `card ${pan}` })
    const paid = await scenario.shop.pay()
    await scenario.restart()
    await scenario.shop.refund(paid)
    const [refund] = scenario.listSentFields('0200')
    t.same([refund[48], refund[63]], [`1007T${paid.body.stan}0104host`, undefined])
    const stored = await scenario.waitForState(paid, 'DEVUELTA')
    t.same(stored.responseValues, { 48.1: 'host' })
    t.same(
      Object.keys(stored.fields).filter((path) => path.startsWith('48')),
      ['48.10'],
    )
    const { fields } = buildTimeline(stored, scenario.gateway.issuers[0].profile.dialect).find(
      ({ mti }) => mti === '0100',
    )
    t.match(fields.slice(-2), [
      { number: 48, path: '48.10' },
      { number: 49, path: '49' },
    ])
  },
)

t.test('a reversal is sent without a composite field that its stored values overflow', async (t) => {
  const profile = `
dialect: dialect.yaml
messages: { reversal: { fields: { 48.1: "{original.response.62}", 48.10: "{original.response.63}" } } }`
  const scenario = await startWithProfile(t, profile, {
    files: { 'dialect.yaml': compositeDialect.replace('layout: tlv', 'layout: tlv\n    length: 50') },
  })
  scenario.addResponseFields({ 62: 'a'.repeat(30), 63: 'b'.repeat(30) })
  const paid = await scenario.shop.pay()
  await scenario.shop.reverse(paid)
  await scenario.waitForState(paid, 'REVERSADA')
  t.same(
    scenario.listSentFields('0400').map((fields) => fields[48]),
    [undefined],
  )
})

t.test(
  'a module transforms requests and responses, and a payment whose response it fails on is reversed',
  async (t) => {
    const module = `
export const transformRequest = ({ mti, fields }, { name }) => ({ mti, fields: { ...fields, 60: name } })
export function transformResponse({ mti, fields }) {
  if (fields[63] === 'fail') throw new Error('unexpected DE63')
  return { mti, fields: { ...fields, 38: fields[63] } }
}`
    const scenario = await startWithProfile(t, 'module: host.mjs', { files: { 'host.mjs': module } })
    const { shop, listSentFields } = scenario
    scenario.addResponseFields({ 63: 'ABC123' })
    t.equal((await shop.pay()).body.codigoAutorizacion, 'ABC123')
    scenario.addResponseFields({ 63: 'fail' })
    const failed = await shop.pay()
    t.equal(failed.body.estado, 'INDETERMINADA')
    await scenario.waitForState(failed, 'REVERSADA')
    t.same(
      ['0100', '0400'].map((mti) => listSentFields(mti)[0][60]),
      ['purchase', 'reversal'],
    )
  },
)
