import t from 'tap'
import { writeFiles } from '../profiles/fixture-files.ts'
import { getOperationId, startScenario } from '../support/scenario.ts'
import { approved, buildErrorPattern, exceeded, incompatible, startInterruptibleScenario } from './support.ts'

const scenario = await startInterruptibleScenario(t, { client: { maxAmount: '2000' } })
const { shop, simulator, waitForState, holdRequests } = scenario
const invalid = buildErrorPattern(400, 'SOLICITUD_INVALIDA')

const preauthorize = (changes = {}, merchant = shop) =>
  merchant.pay({ operacion: 'PREAUTORIZACION', monto: '100', ...changes })
const increment = (hold, monto, key = undefined) =>
  shop.post(`/v1/authorizations/${getOperationId(hold)}/increments`, { monto }, key)
const getOutstandingMinor = ({ body }) => simulator.standing(body.rrn)
const listRemainders = ({ body }) =>
  simulator
    .messages({ rrn: body.rrn })
    .filter(({ mti }) => mti[1] === '4')
    .map(({ fields }) => Number(fields[95]?.slice(0, 12) ?? 0))

t.test('a verification has no amount, and 85 or 00 approves it', async (t) => {
  const verify = (changes = {}) => shop.pay({ operacion: 'VERIFICACION', monto: undefined, ...changes })
  const verification = await verify({ moneda: undefined })
  t.has(verification.body, { estado: 'APROBADA', codigoRespuesta: '85', monto: { aprobado: '0.00' } })
  t.equal(Number(simulator.messages({ rrn: verification.body.rrn })[0].fields[4]), 0)
  simulator.emit('00')
  t.has((await verify()).body, { estado: 'APROBADA', codigoRespuesta: '00' })
  t.match(await verify({ monto: '1' }), invalid)
  t.match(await shop.pay({ monto: undefined }), invalid)
  for (const followUp of [shop.capture, shop.refund]) t.match(await followUp(verification), incompatible)
})

t.test('each of several captures shows only its share of the refunds', async (t) => {
  const hold = await preauthorize()
  const captures = []
  for (const monto of ['30', '20', '40']) captures.push(await shop.capture(hold, { monto, final: false }))
  const listRefunded = () =>
    Promise.all([hold, ...captures].map(async (each) => (await shop.get(each)).monto.devuelto))
  await shop.refund(captures[2], { monto: '15' })
  t.same(await listRefunded(), ['15.00', null, null, '15.00'])
  await shop.refund(hold, { monto: '35' })
  t.same(await listRefunded(), ['50.00', '30.00', '5.00', '15.00'])
})

async function captureInParts(...amounts) {
  const hold = await preauthorize()
  const captures = []
  for (const monto of amounts) captures.push(await shop.capture(hold, { monto, final: false }))
  return [hold, ...captures]
}

t.test('a refund of one of several captures is limited to that capture', async (t) => {
  const [hold, first, second] = await captureInParts('30', '50')
  t.match(await shop.refund(first, { monto: '31' }), exceeded)
  await shop.refund(hold, { monto: '10' })
  t.equal((await shop.refund(first)).body.monto.aprobado, '20.00')
  t.match(await shop.refund(first), exceeded)
  t.equal((await shop.refund(second)).body.monto.aprobado, '50.00')
})

t.test('a refund of a hold names a capture that still covers it, or else the hold', async (t) => {
  const [hold, first, second] = await captureInParts('30', '30', '20', '20')
  for (const [monto, original] of [
    ['30', first],
    ['30', second],
    ['40', hold],
  ]) {
    const refund = await shop.refund(hold, { monto })
    t.match(refund, approved)
    t.equal(simulator.messages({ rrn: refund.body.rrn })[0].fields[90].slice(4, 10), original.body.stan)
  }
})

t.test(
  'captures total at most the hold, the final one releases the rest, and refunds follow their total',
  async (t) => {
    const hold = await preauthorize()
    t.has((await shop.capture(hold, { monto: '30', final: false })).body, {
      estado: 'APROBADA',
      final: false,
    })
    t.has(await shop.get(hold), { estado: 'APROBADA', monto: { autorizado: '100.00', capturado: '30.00' } })
    t.equal(getOutstandingMinor(hold), 7000)
    t.match(await shop.refund(hold, { monto: '31' }), exceeded)
    t.match(await shop.capture(hold, { monto: '71' }), exceeded)
    t.match(await shop.capture(hold, { monto: '50' }), approved)
    t.has(await shop.get(hold), { estado: 'CAPTURADA', monto: { capturado: '80.00', liberado: '20.00' } })
    t.equal(getOutstandingMinor(hold), 0)
    t.match(await shop.capture(hold, { monto: '1', final: false }), incompatible)
    t.equal((await shop.refund(hold)).body.monto.aprobado, '80.00')
  },
)

t.test('concurrent captures cannot exceed the hold together', async (t) => {
  const hold = await preauthorize()
  const responses = await Promise.all(
    Array.from({ length: 5 }, () => shop.capture(hold, { monto: '40', final: false })),
  )
  t.same(responses.map(({ status }) => status).sort(), [200, 200, 409, 409, 409])
})

t.test('an increment adds to the total, within the limit, and its replay keeps that total', async (t) => {
  const [hold, key] = [await preauthorize(), 'increment-replayed-key']
  const first = await increment(hold, '50', key)
  t.has(first.body, { operacion: 'INCREMENTO', monto: { aprobado: '50.00', autorizado: '150.00' } })
  t.match(simulator.messages({ rrn: first.body.rrn }), [
    { mti: '0100', fields: { 25: '06', 90: RegExp(`^0100${hold.body.stan}`) } },
  ])
  await increment(hold, '10')
  t.equal((await increment(hold, '50', key)).text, first.text)
  t.has((await increment(hold, '1900')).body, { estado: 'RECHAZADA', codigoRespuesta: '61' })
  t.same([(await shop.get(hold)).monto.autorizado, getOutstandingMinor(hold)], ['160.00', 16_000])
  t.equal((await shop.capture(hold)).body.monto.aprobado, '160.00')
  t.match(await shop.reverse(first), incompatible, 'the capture has used it')
  for (const original of [hold, await shop.pay()]) t.match(await increment(original, '1'), incompatible)
})

t.test('an approved increment is reversed for its own amount', async (t) => {
  const hold = await preauthorize()
  const approvedIncrement = await increment(hold, '50')
  t.equal((await shop.reverse(approvedIncrement)).body.monto.solicitado, '50.00')
  await waitForState(approvedIncrement, 'REVERSADA')
  t.same([(await shop.get(hold)).monto.autorizado, getOutstandingMinor(hold)], ['100.00', 10_000])
})

t.test('an indeterminate increment is reversed alone', async (t) => {
  const hold = await preauthorize()
  simulator.emit('91', { applied: true })
  await waitForState(await increment(hold, '50'), 'REVERSADA')
  t.has(await shop.get(hold), { estado: 'APROBADA', reverso: null, monto: { autorizado: '100.00' } })
  t.equal(getOutstandingMinor(hold), 10_000)
})

t.test(
  'partial reversals release their amounts once, and the last remainder is a full reversal',
  async (t) => {
    const [sale, key] = [await shop.pay({ monto: '100' }), 'partial-reversal-key']
    const first = await shop.reverse(sale, { monto: '30' }, key)
    await waitForState(await shop.reverse(sale, { monto: '20' }), 'REVERSADA')
    t.equal((await shop.reverse(sale, { monto: '30' }, key)).text, first.text)
    t.equal((await shop.reverse(sale, { monto: '31' }, key)).status, 422)
    t.has(await shop.get(first), { estado: 'REVERSADA', monto: { solicitado: '30.00' } })
    t.has(await shop.get(sale), {
      estado: 'APROBADA',
      reverso: null,
      monto: { autorizado: '50.00', liberado: '50.00' },
    })
    for (const followUp of [shop.reverse, shop.refund])
      t.match(await followUp(sale, { monto: '51' }), exceeded)
    await shop.reverse(sale, { monto: '50' })
    await waitForState(sale, 'REVERSADA')
    t.same(listRemainders(sale), [7000, 5000, 0])
  },
)

t.test('a partial reversal that is acknowledged and not applied is sent again', async (t) => {
  const hold = await preauthorize()
  simulator.emit('00', { mti: '0400', applied: false })
  await waitForState(await shop.reverse(hold, { monto: '30' }), 'REVERSADA')
  t.same([listRemainders(hold), getOutstandingMinor(hold)], [[7000, 7000], 7000])
})

t.test('queued partial reversals go out in order, and none follows a full reversal', async (t) => {
  const [reduced, reversed] = [await preauthorize(), await preauthorize()]
  const restoreLink = await scenario.disconnectLink()
  const reversals = []
  for (const hold of [reduced, reversed])
    for (const monto of ['10', '20']) reversals.push(await shop.reverse(hold, { monto }))
  await shop.reverse(reversed)
  t.match(await increment(reduced, '1'), incompatible)
  await restoreLink()
  for (const reversal of reversals) await waitForState(reversal, 'REVERSADA')
  t.same([reduced, reversed].map(listRemainders), [[9000, 7000], [0]])
})

t.test('a hold is released while its capture is being reversed, and confirmed after it', async (t) => {
  const hold = await preauthorize()
  const release = holdRequests('0600')
  simulator.emit('91', { applied: true })
  const capture = await shop.capture(hold)
  t.match(await shop.reverse(hold), approved)
  release()
  await waitForState(hold, 'REVERSADA')
  t.same([(await shop.get(capture)).estado, ...[hold, capture].map(getOutstandingMinor)], ['REVERSADA', 0, 0])
})

t.test('a profile that cannot carry a remainder or a non-final capture rejects them', async (t) => {
  const messages = { reversal: { fields: { 95: null } }, capture: { fields: { 60: null } } }
  const other = await startScenario(t, { issuer: { messages } })
  const hold = await preauthorize({}, other.shop)
  t.match(await other.shop.reverse(hold, { monto: '1' }), invalid)
  t.match(await other.shop.capture(hold, { final: false }), invalid)
})

t.test(
  'a dialect with its own DE60 and DE95 starts, and rejects what the built-in profile puts there',
  async (t) => {
    const fields = '{ 60: { layout: tlv, tlv: { tagSize: 2, lengthSize: 2 } }, 95: { type: n } }'
    const dialect = writeFiles(t, { 'dialect.yaml': `extend: iso87-ascii\nfields: ${fields}` })(
      'dialect.yaml',
    )
    const other = await startScenario(t, { issuer: { dialect } })
    const hold = await preauthorize({}, other.shop)
    t.match(await other.shop.reverse(hold, { monto: '1' }), invalid)
    t.match(await other.shop.capture(hold, { final: false }), invalid)
    t.match(await preauthorize({ recurrencia: true }, other.shop), invalid)
    t.match(await other.shop.reverse(hold), approved)
  },
)

t.test('an expired hold cannot be captured, and is released only if its client asks', async (t) => {
  const releasing = await scenario.addMerchant('hotel', { holdExpirySeconds: 2, releasesExpiredHolds: true })
  const venceEn = new Date(Date.now() + 1500).toISOString()
  const kept = await preauthorize({ venceEn })
  const [released, partlyCaptured] = [await preauthorize({}, releasing), await preauthorize({}, releasing)]
  await releasing.capture(partlyCaptured, { monto: '30', final: false })
  t.same([kept.body.venceEn, (await preauthorize()).body.venceEn], [venceEn, undefined])

  await waitForState(released, 'REVERSADA')
  await waitForState(partlyCaptured, 'CAPTURADA')
  await waitForState(kept, ({ isExpired }) => isExpired)
  const [reversal] = (await releasing.list({ idOriginal: getOperationId(partlyCaptured) })).body.datos
  await waitForState(reversal, 'REVERSADA')
  t.same([kept, released, partlyCaptured].map(getOutstandingMinor), [10_000, 0, 0])
  t.has(await shop.get(kept), { estado: 'APROBADA', vencida: true })
  t.match([await shop.capture(kept), await increment(kept, '1')], [incompatible, incompatible])
  for (const changes of [
    { venceEn },
    { venceEn: 'tomorrow' },
    { venceEn: '9999-12-31T23:59:59-04:00' },
    { operacion: 'COMPRA', venceEn: '2999-01-01T00:00:00Z' },
  ])
    t.match(await preauthorize(changes), invalid)
})
