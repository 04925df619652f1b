import t from 'tap'
import { defineDialect, packPathValues } from '../../src/iso/index.ts'
import { buildInquiry, buildPurchase, loadWire, startTestSimulator } from './support.ts'

const startWithFields = (t, fields, options = {}) =>
  startTestSimulator(t, { dialect: defineDialect({ extend: 'iso87-ascii', fields }), ...options })

t.test('generated values are fitted to wider and narrower fields', async (t) => {
  const fields = { 4: { length: 16 }, 37: { length: 8 }, 38: { length: 8 }, 54: { length: 12 } }
  const { client } = await startWithFields(t, fields, { assignRrn: true, fault: 'partial', count: 1 })
  const overrides = { 4: '0000000000001000', 37: undefined }
  const sale = buildPurchase(0, overrides)
  t.has((await client.sendRequest(sale)).fields, { 4: '0000000000000500', 37: '90000001', 38: '000001  ' })
  t.equal((await client.sendRequest(buildInquiry(sale))).fields[4], '0000000000000500')
  const balance = await client.sendRequest(buildPurchase(0, { ...overrides, 3: '310000' }))
  t.same([balance.fields[39], balance.fields[54]], ['00', undefined])
})

t.test('a two-character DE39 gets the 1987 equivalent of an action code', async (t) => {
  const { sim, client } = await startTestSimulator(t)
  for (const [fault, expectedCode] of [
    ['116', '51'],
    ['181', '05'],
    ['007', '00'],
  ]) {
    sim.emit(fault)
    t.equal(await client.getResponseCode(buildPurchase(1)), expectedCode)
  }
})

t.test('a three-digit DE39 gets action codes, so that no decline is padded into an approval', async (t) => {
  const { sim, client } = await startWithFields(t, { 39: { type: 'n', length: 3 } })
  t.equal(await client.getResponseCode(buildPurchase(1)), '000')
  sim.emit('51')
  t.equal(await client.getResponseCode(buildPurchase(1)), '116')
})

for (const [name, values] of [
  ['postilion', { '127.10': '987' }],
  ['base24', { 41: 'CAJA0001'.padEnd(16), '63.C0.1': '987 ' }],
]) {
  t.test(`${name}: a purchase is approved, and its CVV subfield is masked`, async (t) => {
    const lines = []
    const { dialect } = loadWire(name)
    const { sim, client } = await startTestSimulator(t, { dialect, trace: (line) => lines.push(line) })
    t.equal(await client.getResponseCode(buildPurchase(1, packPathValues(dialect, values))), '00')
    t.equal(sim.messages()[0].fields[dialect.cvvPath], '****')
    t.notMatch(JSON.stringify([sim.messages(), lines]), /(?<![\d.])987(?!\d)/)
  })
}

t.test('maskedPaths masks a field, or the field that contains a path', async (t) => {
  const { sim, client } = await startTestSimulator(t, { maskedPaths: ['62', '63.1'] })
  await client.sendRequest(buildPurchase(1, { 61: 'REF', 62: '987', 63: '987' }))
  t.has(sim.messages()[0].fields, { 61: 'REF', 62: '****', 63: '****' })
})
