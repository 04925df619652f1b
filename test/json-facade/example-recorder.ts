import assert from 'node:assert'
import { markExpired } from '../../src/domain/hold-rules.ts'
import { parseIdSeq } from '../../src/domain/identifiers.ts'
import { optInEventTypes } from '../../src/domain/webhook-events.ts'
import { systemClock } from '../../src/runtime/clock.ts'
import { createMerchant, getOperationId } from '../support/scenario.ts'
import { waitUntil } from '../support/wait-until.ts'
import { loadOpenApiDocument } from './documented.ts'
import { cardFields, startEndpoint, startInterruptibleScenario } from './support.ts'

// Obtains every response that the OpenAPI document describes from a running gateway. A new route needs an entry
// here only if its `{id}` is a new kind of resource, or if no trigger below causes one of its responses.

const unknownId = '01JBX3A7K2000000003V2T4V6W'
const usedKey = 'a-key-that-is-already-used'

/** The states and error codes that `description` names in backticks, each of which gets an example. */
const listExampleNames = ({ description }) => description.match(/(?<=`)[A-Z][A-Z_]+(?=`)/g) ?? ['example']

async function withFailingMethods(object, methods, action) {
  const originals = Object.fromEntries(methods.map((method) => [method, object[method]]))
  for (const method of methods) object[method] = () => assert.fail('injected failure')
  return action().finally(() => Object.assign(object, originals))
}

/** Resolves to the document's validators, `responses` by "OPERATION_ID STATUS NAME", and webhook `events` by type. */
export async function recordResponses(t) {
  const endpoint = await startEndpoint(t)
  const client = { webhookUrl: endpoint.url, webhookEvents: optInEventTypes }
  let unreadMs = 0
  const clock = { ...systemClock, getUnreadMs: () => unreadMs }
  const scenario = await startInterruptibleScenario(t, { client, dependencies: { clock } })
  const { shop, simulator, gateway } = scenario
  const openApi = await loadOpenApiDocument(scenario.url())
  const limited = await scenario.addMerchant('limited', { ratePerSecond: 0 })
  const withoutWebhook = await scenario.addMerchant('no-webhook')
  const retired = await scenario.addMerchant('retired')
  await scenario.updateClients((admin) => admin.retire('retired', 0))

  const pay = async (changes) => (await shop.pay({ referenciaCliente: 'PED-2026-000123', ...changes })).body
  const payAndDecline = () => pay({ credencial: { pan: '4000858300000513', vencimiento: '2812' } })
  async function createDeliveredEvent() {
    const { idAutorizacion } = await pay()
    const { id } = await waitUntil('the approval event is delivered', async () => {
      const { body } = await shop.request('GET', '/v1/events?estado=ENTREGADO')
      return body.datos.find(({ datos }) => datos.idAutorizacion === idAutorizacion)
    })
    return id
  }
  async function withLinkDown(action) {
    const restoreLink = await scenario.disconnectLink()
    return action().finally(restoreLink)
  }
  async function waitUntilReversed(response) {
    await scenario.waitForState(response, 'REVERSADA')
    return response
  }

  /** The first entry that matches a route's path creates the resource of its `{id}`, or the first item of its list. */
  const resourceFactories = [
    [/\/refunds$/, async () => getOperationId(await pay())],
    [/^\/v1\/authorizations/, async () => getOperationId(await pay({ operacion: 'PREAUTORIZACION' }))],
    [/^\/v1\/events/, createDeliveredEvent],
    [/^\/v1\/tokens/, async () => (await pay({ guardarTarjeta: true })).idToken],
  ]

  /** Returns a function that sends the route's example request, with any overrides. */
  async function prepareRequest(path, method, { requestBody, parameters = [] }) {
    const resourceId = await resourceFactories.find(([pattern]) => pattern.test(path))?.[1]()
    assert(resourceId || !path.includes('{id}'), `resourceFactories has no entry for ${path}`)
    const [example] = Object.values(requestBody?.content['application/json'].examples ?? {})
    const defaultQuery = parameters.some(({ name }) => name === 'limite') ? '?limite=1' : ''
    return ({ merchant = shop, id = resourceId, query = defaultQuery, changes, ...options } = {}) =>
      merchant.request(method.toUpperCase(), path.replace('{id}', id) + query, {
        body: method === 'post' ? { ...example?.value, ...changes } : undefined,
        ...options,
      })
  }

  const sendIso = (send, mti, fields) => send({ changes: { mti, campos: { ...cardFields, ...fields } } })

  /** By "OPERATION_ID NAME", else "OPERATION_ID STATUS", else NAME. */
  const triggers = {
    example: (send) => send(),
    APROBADA: (send) => send(),
    RECHAZADA(send) {
      simulator.emit('51')
      return send()
    },
    async INDETERMINADA(send) {
      simulator.emit('91')
      return waitUntilReversed(await send())
    },
    async EN_VUELO(send) {
      const key = crypto.randomUUID()
      const releaseRequests = scenario.holdRequests('0100', '0200')
      const [reserved, firstResponse] = [scenario.waitForReservation(), send({ key })]
      await reserved
      const response = await send({ key })
      releaseRequests()
      await firstResponse
      return response
    },
    NO_ENVIADA: withLinkDown,
    async SATURADO(send) {
      unreadMs = 3000
      const response = await send()
      unreadMs = 0
      return response
    },
    SOLICITUD_INVALIDA: (send, method) =>
      send(method === 'get' ? { query: '?limite=0' } : { changes: { monto: 1250 } }),
    IDEMPOTENCIA_CLAVE_INVALIDA: (send) => send({ key: 'short' }),
    IDEMPOTENCIA_CUERPO_DISTINTO: (send) => send({ key: usedKey }),
    NO_AUTENTICADO: (send) => send({ merchant: createMerchant(scenario.url, 'unknown') }),
    CLIENTE_SUSPENDIDO: (send) => send({ merchant: retired }),
    LIMITE_EXCEDIDO: (send) => send({ merchant: limited }),
    NO_ENCONTRADA: (send) => send({ id: unknownId }),
    ESTADO_INCOMPATIBLE: async (send) => send({ id: getOperationId(await payAndDecline()) }),
    MONTO_EXCEDIDO: (send) => send({ changes: { monto: '9999.00' } }),
    CUERPO_DEMASIADO_GRANDE: (send) => send({ body: ' '.repeat(65_537) }),
    TIPO_NO_ADMITIDO: (send) => send({ headers: { 'content-type': 'text/plain' } }),
    ERROR_INTERNO: (send) => withFailingMethods(gateway.payments, ['isAuthorized'], send),
    ALMACEN_NO_DISPONIBLE: (send) =>
      withFailingMethods(gateway.store.driver, ['query', 'read', 'commit'], send),
    'authorize NO_ENCONTRADA': (send) => send({ changes: { credencial: { token: 'tok_unknown' } } }),
    async 'createToken IDEMPOTENCIA_CUERPO_DISTINTO'(send) {
      await send({ key: usedKey })
      return send({ key: usedKey, changes: { credencial: { pan: '5555555555554444', vencimiento: '2812' } } })
    },
    'increment MONTO_EXCEDIDO': (send) => send({ changes: { monto: '9999999999.00' } }),
    'reverse 200': async (send) => waitUntilReversed(await send()),
    'reverse 202': async (send) => waitUntilReversed(await withLinkDown(send)),
    'iso NO_ENCONTRADA': (send) => sendIso(send, '0400', { 37: '629300000123' }),
    'iso ESTADO_INCOMPATIBLE': async (send) =>
      sendIso(send, '0400', { 2: '4000858300000513', 37: (await payAndDecline()).rrn }),
    'iso MONTO_EXCEDIDO': async (send) =>
      sendIso(send, '0200', { 3: '200000', 4: '000000999900', 37: (await pay()).rrn }),
    'redeliverEvent ESTADO_INCOMPATIBLE': (send) => send({ merchant: withoutWebhook }),
    // After ALMACEN_NO_DISPONIBLE, the gateway is not ready until a commit succeeds.
    'ready 200': (send) => pay().then(() => send()),
    'ready 503': withLinkDown,
  }

  await shop.pay({}, usedKey)
  const responses = new Map()
  for (const [path, operationsByMethod] of Object.entries(openApi.document.paths)) {
    for (const [method, operation] of Object.entries(operationsByMethod)) {
      const { operationId } = operation
      for (const [status, response] of Object.entries(operation.responses)) {
        for (const name of listExampleNames(response)) {
          const trigger =
            triggers[`${operationId} ${name}`] ?? triggers[`${operationId} ${status}`] ?? triggers[name]
          assert(trigger, `triggers has no entry for "${operationId} ${name}"`)
          const send = await prepareRequest(path, method, operation)
          responses.set(`${operationId} ${status} ${name}`, await trigger(send, method))
        }
      }
    }
  }

  const expiresAtMs = Date.now() + 86_400_000
  const hold = await pay({ operacion: 'PREAUTORIZACION', venceEn: new Date(expiresAtMs).toISOString() })
  await gateway.operations.update(parseIdSeq(hold.idAutorizacion), (stored) =>
    markExpired(stored, expiresAtMs),
  )
  await waitUntil('every event is delivered', async () => {
    return (await shop.request('GET', '/v1/events?estado=PENDIENTE')).body.datos.length === 0
  })
  // Events arrive in any order, so the example is the first that was created.
  const oldestFirst = endpoint.requests
    .map(({ body }) => JSON.parse(body))
    .sort((a, b) => (a.id < b.id ? -1 : 1))
  const events = new Map()
  for (const tipo of Object.keys(openApi.document.webhooks)) {
    const event = oldestFirst.find((each) => each.tipo === tipo)
    assert(event, `no request in recordResponses causes ${tipo}`)
    events.set(tipo, event)
  }
  return { ...openApi, responses, events }
}
