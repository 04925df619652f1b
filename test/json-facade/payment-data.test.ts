import t from 'tap'
import { containsCardNumber } from '../../src/domain/card-number-detection.ts'
import { pan, startScenario } from '../support/scenario.ts'

const criptograma = 'AAABBEg0VhI0VniQEjRWAAAAAAA='
const idTransaccion = 'c4e59ceb-a382-4d6a-bc87-385d591fa09d'
const everyValue = {
  canal: 'ECOMMERCE',
  cuotas: 3,
  descriptor: 'TIENDA*PEDIDO 7',
  direccion: { calle: '12 Av. Bolívar', codigoPostal: '1010' },
  autenticacion3ds: { version: '2.2.0', eci: '05', criptograma, idTransaccion },
  iniciador: 'TITULAR',
  recurrencia: true,
}
const demoOptions = { issuer: { profile: 'demo' }, simulator: { cardChecks: true } }

const listProblemNames = ({ body }) => body.errores?.map(({ campo }) => campo)

function recordRequests(simulator) {
  const requests = []
  simulator.script(({ fields }) => void (fields[70] === undefined && requests.push(fields)))
  return requests
}

t.test(
  'iso87 maps canal, cuotas, descriptor, iniciador and recurrencia, and rejects each other value by name',
  async (t) => {
    const { shop, simulator } = await startScenario(t)
    const requests = recordRequests(simulator)
    for (const [values, expected] of [
      [{}, { 22: '012', 25: '00', 60: undefined, 67: undefined }],
      [{ canal: 'ECOMMERCE' }, { 22: '812', 25: '59' }],
      [{ canal: 'TELEFONO' }, { 22: '012', 25: '08' }],
      [{ canal: 'PRESENCIAL' }, { 22: '012', 25: '00' }],
      [
        { canal: 'ECOMMERCE', operacion: 'PREAUTORIZACION' },
        { 22: '812', 25: '06' },
      ],
      [{ iniciador: 'TITULAR' }, { 22: '102', 25: '00', 60: 'CIT' }],
      [{ recurrencia: true }, { 22: '012', 25: '08', 60: 'RECURRING' }],
      [
        { iniciador: 'COMERCIO', recurrencia: true },
        { 22: '102', 25: '08', 60: 'MIT RECURRING' },
      ],
      [
        { canal: 'ECOMMERCE', iniciador: 'TITULAR', recurrencia: true },
        { 22: '102', 25: '59', 60: 'CIT RECURRING' },
      ],
      [
        { canal: 'ECOMMERCE', iniciador: 'COMERCIO' },
        { 22: '102', 25: '59', 60: 'MIT' },
      ],
      [
        { canal: 'ECOMMERCE', iniciador: 'TITULAR', operacion: 'PREAUTORIZACION' },
        { 22: '812', 25: '06', 60: 'CIT' },
      ],
      [
        { iniciador: 'TITULAR', operacion: 'VERIFICACION', monto: undefined },
        { 22: '102', 25: '51', 60: 'CIT' },
      ],
      [
        { iniciador: 'COMERCIO', recurrencia: false },
        { 22: '102', 25: '01' },
      ],
      [
        { cuotas: 6, descriptor: 'CAFE\u0301' },
        { 67: '06', 43: 'CAFÉ'.padEnd(40) },
      ],
      [{ canal: null, cuotas: null, direccion: {}, autenticacion3ds: null }, { 22: '012' }],
    ]) {
      t.equal((await shop.pay(values)).body.estado, 'APROBADA', JSON.stringify(values))
      for (const [number, value] of Object.entries(expected)) t.equal(requests.at(-1)[number], value)
    }

    const sentCount = requests.length
    const key = 'unmapped-values-0001'
    t.strictSame(listProblemNames(await shop.pay(everyValue, key)).toSorted(), [
      'autenticacion3ds.criptograma',
      'autenticacion3ds.eci',
      'autenticacion3ds.idTransaccion',
      'autenticacion3ds.version',
      'direccion.calle',
      'direccion.codigoPostal',
    ])
    for (const [values, name] of [
      [{ autenticacion3ds: { criptograma } }, 'autenticacion3ds.criptograma'],
      [{ descriptor: '商店' }, 'descriptor'],
      [{ cuotas: '3' }, 'cuotas'],
      [{ canal: 'WEB' }, 'canal'],
    ])
      t.strictSame(listProblemNames(await shop.pay(values, key)), [name])
    t.equal(requests.length, sentCount, 'nothing was sent')
    t.equal((await shop.pay({}, key)).status, 200, 'the key is still unused')
  },
)

t.test('iso93 maps canal, cuotas, descriptor and recurrencia', async (t) => {
  const { shop, simulator } = await startScenario(t, {
    issuer: { profile: 'iso93' },
    simulator: { dialect: 'iso93-ascii' },
  })
  const requests = recordRequests(simulator)
  await shop.pay({ canal: 'TELEFONO', cuotas: 12, descriptor: 'TIENDA' })
  t.has(requests.at(-1), { 22: '100030100110', 43: 'TIENDA', 67: '12' })
  await shop.pay({ canal: 'ECOMMERCE', recurrencia: true })
  t.has(requests.at(-1), { 22: '100040100110' })
  const declined = await shop.pay({ credencial: { pan: '4000858300000513', vencimiento: '2812' } })
  t.has(declined.body, { codigoRespuesta: '116', rechazo: { motivo: 'FONDOS_INSUFICIENTES' } })
})

for (const [profile, expectedFields] of Object.entries({
  iso87: {
    'PREAUTORIZACION TELEFONO': { 22: '012', 25: '06', 60: 'MOTO' },
    'VERIFICACION TELEFONO COMERCIO true': { 22: '012', 25: '51', 60: 'MOTO MIT RECURRING' },
  },
  iso93: {
    'COMPRA ECOMMERCE TITULAR': { 22: '100010S00110', 60: 'CIT' },
    'COMPRA ECOMMERCE COMERCIO true': { 22: '100040S00110', 60: 'MIT RECURRING' },
  },
})) {
  t.test(`${profile} sends distinct fields for each canal, iniciador and recurrencia`, async (t) => {
    const { shop, simulator } = await startScenario(t, {
      issuer: { profile },
      simulator: { dialect: `${profile}-ascii` },
    })
    const requests = recordRequests(simulator)
    const fieldsByCase = {}
    for (const operacion of ['COMPRA', 'PREAUTORIZACION', 'VERIFICACION'])
      for (const canal of ['ECOMMERCE', 'TELEFONO', 'PRESENCIAL'])
        for (const iniciador of [undefined, 'TITULAR', 'COMERCIO'])
          for (const recurrencia of [undefined, true]) {
            const values = { operacion, canal, iniciador, recurrencia }
            const name = Object.values(values).filter(Boolean).join(' ')
            const { body } = await shop.pay({
              ...values,
              monto: operacion === 'VERIFICACION' ? undefined : '1',
            })
            t.equal(body.estado, 'APROBADA', name)
            const fields = requests.findLast((request) => request[37] === body.rrn)
            fieldsByCase[name] = { operacion, 22: fields[22], 25: fields[25], 60: fields[60] }
          }
    t.has(fieldsByCase, expectedFields)
    const serialized = Object.values(fieldsByCase).map((fields) => JSON.stringify(fields))
    t.equal(new Set(serialized).size, serialized.length)
  })
}

t.test('a value that a template names but would not send is rejected', async (t) => {
  const fields = {
    22: [{ value: '{channel}', map: { ECOMMERCE: '810' } }, '012'],
    25: '00',
    60: '{address.postalCode:5}{address.street}',
    61: '{threeDSecure.eci}',
  }
  const { shop } = await startScenario(t, { issuer: { messages: { purchase: { fields } } } })
  for (const [values, expected] of [
    [{ canal: 'ECOMMERCE', direccion: everyValue.direccion, autenticacion3ds: { eci: '05' } }, undefined],
    [{ canal: 'TELEFONO' }, ['canal']],
    [{ direccion: { codigoPostal: '1010' } }, ['direccion.codigoPostal']],
    [{ autenticacion3ds: { eci: '05' }, campos: { 61: 'X' } }, ['autenticacion3ds.eci']],
  ])
    t.strictSame(listProblemNames(await shop.pay(values)), expected, JSON.stringify(values))
})

t.test('the demo profile sends every value, and a capture inherits all but the cryptogram', async (t) => {
  const { shop, simulator, gateway, logs } = await startScenario(t, demoOptions)
  const requests = recordRequests(simulator)
  const body = { ...everyValue, operacion: 'PREAUTORIZACION', metadatos: { pedido: '7' } }
  const key = 'three-d-secure-0001'
  const hold = await shop.pay(body, key)
  const capture = await shop.capture(hold)
  const refund = await shop.refund(hold)

  const expected = { 67: '03', 113: 'E', 114: 'C', 115: 'R', 117: '12 Av. Bolívar', 118: '1010', 120: '05' }
  t.has(requests[0], { ...expected, 119: '2.2.0', 121: criptograma, 122: idTransaccion })
  t.has(requests[1], expected)
  t.equal(requests[1][121], undefined)
  t.equal(requests[2][67], undefined, 'a refund has no installments')
  t.has(capture.body, { estado: 'APROBADA', cuotas: 3, canal: 'ECOMMERCE', metadatos: { pedido: '7' } })
  t.has(refund.body, { estado: 'APROBADA', metadatos: { pedido: '7' } })

  const otherCryptogram = { ...body.autenticacion3ds, criptograma: 'AJkBBkhgQQAAAE4gSEJydQAAAAA=' }
  t.equal((await shop.pay({ ...body, autenticacion3ds: otherCryptogram }, key)).text, hold.text)
  t.equal((await shop.pay({ ...body, cuotas: 4 }, key)).status, 422)
  const rows = await gateway.store.driver.query('SELECT detail FROM operations', [])
  t.notOk(JSON.stringify([rows, logs, hold.text, simulator.messages()]).includes(criptograma))

  const { seq } = await gateway.store.queries.findById(hold.body.idAutorizacion)
  await gateway.operations.update(seq, (stored) => ({ ...stored, encryptedCard: null }))
  t.equal((await gateway.store.queries.findBySeq(seq)).paymentData.address, undefined, 'erased with the card')
  t.equal((await shop.pay(body, key)).text, hold.text)
})

t.test('a profile may not put the cryptogram in a stored field', async (t) => {
  const messages = { purchase: { fields: { 43: '{threeDSecure.cryptogram}' } } }
  await t.rejects(
    startScenario(t, { issuer: { messages } }),
    /threeDSecure.cryptogram.*would store card data/,
  )
})

t.test('AVS and CVV results and decline reasons are stored and replayed', async (t) => {
  const { shop } = await startScenario(t, { ...demoOptions, client: { maxAmount: '2000' } })
  const buildCard = (cardNumber, cvv) => ({ credencial: { pan: cardNumber, vencimiento: '2812', cvv } })
  const cases = [
    [{ direccion: everyValue.direccion }, { avs: 'Y', cvv: 'M' }],
    [
      { direccion: { calle: '1 Sur', codigoPostal: '00000' }, ...buildCard(pan, '000') },
      { avs: 'A', cvv: 'N' },
    ],
    [{}, { avs: null, cvv: 'M' }],
    [buildCard(pan), undefined],
    [buildCard('4000858300000513'), undefined, { motivo: 'FONDOS_INSUFICIENTES', reintentable: true }],
    [buildCard('4000858300000430'), undefined, { motivo: 'TARJETA_ROBADA', reintentable: false }],
    [{ monto: '2000.01' }, undefined, { motivo: 'LIMITE_DEL_COMERCIO', reintentable: false }],
  ]
  for (const [index, [values, verificacion, rechazo]] of cases.entries()) {
    const key = `card-check-results-${index}`
    const first = await shop.pay(values, key)
    for (const view of [first.body, await shop.get(first)])
      t.strictSame([view.verificacion, view.rechazo], [verificacion, rechazo])
    t.equal((await shop.pay(values, key)).text, first.text)
  }
})

t.test('metadata is bounded, and may not contain a card number', async (t) => {
  const { shop } = await startScenario(t)
  const first = await shop.pay({ metadatos: JSON.parse('{"__proto__":"a","nota":"ñ"}') })
  t.equal(JSON.stringify((await shop.get(first)).metadatos), '{"__proto__":"a","nota":"ñ"}')
  for (const [metadatos, name] of [
    [Object.fromEntries(Array.from({ length: 21 }, (_, index) => [`k${index}`, 'v'])), 'metadatos'],
    [{ ['k'.repeat(41)]: 'v' }, 'metadatos'],
    [{ nota: 'v'.repeat(501) }, 'metadatos.nota'],
    [{ nota: { nested: 'v' } }, 'metadatos.nota'],
    [{ nota: 'otra: 5555 5555 5555 4444' }, 'metadatos.nota'],
    [{ nota: [...pan].join('x') }, 'metadatos.nota'],
    [{ 5555555555554444: 'v' }, 'metadatos'],
  ]) {
    const response = await shop.pay({ metadatos })
    t.strictSame(listProblemNames(response), [name])
    t.notMatch(response.text, /5555|1111/)
  }
})

t.test('containsCardNumber tells cards from ids and times that pass Luhn', async (t) => {
  for (const text of [
    pan,
    `x${pan}`,
    '12 4111-1111-1111-1111 12/28',
    '3782 822463 10005',
    '４１１１'.padEnd(16, '１'),
  ])
    t.ok(containsCardNumber(text), text)
  for (const text of [
    '4111111111111112',
    '1799307407008',
    '20270107073004',
    'a0000000-a000-4000-4111-111111111111',
  ])
    t.notOk(containsCardNumber(text), text)
})

t.test('the list filters by operacion and rrn', async (t) => {
  const { shop, addMerchant } = await startScenario(t)
  const listIds = async (query, merchant = shop) =>
    (await merchant.list(query)).body.datos.map(({ idAutorizacion }) => idAutorizacion)
  const older = (await shop.pay({ operacion: 'PREAUTORIZACION' })).body
  await Promise.all(Array.from({ length: 210 }, () => shop.pay()))
  const newer = (await shop.pay({ operacion: 'PREAUTORIZACION' })).body
  const reversal = (await shop.reverse(newer)).body

  const firstPage = (await shop.list({ operacion: 'PREAUTORIZACION', limite: 1 })).body
  t.has(firstPage, { datos: [{ idAutorizacion: newer.idAutorizacion }], siguiente: newer.idAutorizacion })
  t.strictSame(await listIds({ operacion: 'PREAUTORIZACION', cursor: firstPage.siguiente }), [
    older.idAutorizacion,
  ])
  t.strictSame(await listIds({ rrn: older.rrn }), [older.idAutorizacion])
  t.strictSame(await listIds({ rrn: newer.rrn }), [reversal.idAutorizacion, newer.idAutorizacion])
  t.strictSame(await listIds({ rrn: newer.rrn, operacion: 'REVERSO' }), [reversal.idAutorizacion])
  t.strictSame(await listIds({ rrn: older.rrn }, await addMerchant('other')), [])
})
