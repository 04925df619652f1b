import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { startDaemon } from '../../src/app/daemon.ts'
import { openDriver, openStore } from '../../src/app/open-store.ts'
import { ClientAdmin } from '../../src/clients/client-admin.ts'
import { initDirectory } from '../../src/config/init.ts'
import { loadConfig } from '../../src/config/load-config.ts'
import { startSimulator } from '../../src/issuer-sim/index.ts'
import { createPostgresDatabase } from './store.ts'
import { createTemporaryDirectory } from './temporary-directory.ts'

export const pan = '4111111111111111'

export const buildPayment = (changes = {}) => ({
  operacion: 'COMPRA',
  monto: '1250.00',
  moneda: '928',
  credencial: { pan, vencimiento: '2812', cvv: '739' },
  ...changes,
})

/** Writes a master key and a configuration to a temporary directory, and returns the configuration's path. */
export async function writeConfig(t, content) {
  const directory = createTemporaryDirectory(t)
  const path = initDirectory(directory).config
  const postgres = content && 'postgres' in content ? content.postgres : await createPostgresDatabase(t)
  writeFileSync(
    path,
    JSON.stringify({ dataDir: 'data', masterKeyFile: 'master.key', http: { port: 0 }, postgres, ...content }),
  )
  return path
}

/** Creates an API client. `url` is a function, because a restart changes the port. */
export function createMerchant(url, apiKey) {
  async function request(method, path, { body, key, headers } = {}) {
    const response = await fetch(url() + path, {
      method,
      headers: {
        authorization: `Bearer ${apiKey}`,
        ...(method === 'POST' && {
          'idempotency-key': key ?? randomUUID(),
          'content-type': 'application/json',
        }),
        ...headers,
      },
      body: typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body),
    })
    const text = await response.text()
    return {
      status: response.status,
      headers: response.headers,
      text,
      body: text === '' ? undefined : JSON.parse(text),
    }
  }
  const post = (path, body, key) => request('POST', path, { body, key })
  const createFollowUpMethod =
    (route) =>
    (original, body = {}, key = undefined) =>
      post(`/v1/authorizations/${getOperationId(original)}/${route}`, body, key)
  return {
    apiKey,
    request,
    post,
    pay: (changes, key) => post('/v1/authorizations', buildPayment(changes), key),
    capture: createFollowUpMethod('captures'),
    refund: createFollowUpMethod('refunds'),
    reverse: createFollowUpMethod('reversals'),
    iso: (mti, campos, key) => post('/v1/iso', { mti, campos }, key),
    get: async (operation) => (await request('GET', `/v1/authorizations/${getOperationId(operation)}`)).body,
    list: (query) => request('GET', `/v1/authorizations?${new URLSearchParams(query)}`),
  }
}

/** Takes the store's time from `clock`; PostgreSQL would otherwise use the server's time. */
const openDriverWithClock = async (config, clock) =>
  Object.assign(await openDriver(config, clock), { nowMs: () => clock.nowMs() })

/** Accepts an id, an operation's JSON, or a whole response. */
export const getOperationId = (operation) =>
  operation.body?.idAutorizacion ?? operation.idAutorizacion ?? operation

/**
 * A real daemon and store, linked over TCP to a simulator, with one client, `shop`.
 * Options: `issuer`, `client` and `config` override settings; `simulator` and `dependencies` are passed on.
 */
export async function startScenario(t, options = {}) {
  const simulator = await startSimulator(options.simulator)
  t.teardown(() => simulator.stop())
  const issuer = { name: 'main', host: '127.0.0.1', port: simulator.port, confirm: 'inquiry', connections: 1 }
  const configPath = await writeConfig(t, {
    issuers: [{ ...issuer, quietMs: 200, reversalTimeoutMs: 300, ...options.issuer }],
    ...options.config,
  })
  const config = loadConfig(configPath)
  const adminStore = await openStore(config)
  t.teardown(() => adminStore[Symbol.asyncDispose]())
  const admin = new ClientAdmin(adminStore.store, adminStore.keyring, 'test')
  const credentials = await admin.add('shop', options.client)

  const logs = []
  const createLogMethod = (level) => (fields, msg) => logs.push({ level, msg, ...fields })
  const log = Object.fromEntries(
    ['debug', 'info', 'warn', 'error'].map((level) => [level, createLogMethod(level)]),
  )
  const { dependencies: overrides = {} } = options
  const dependencies = overrides.clock ? { openDriver: openDriverWithClock, ...overrides } : overrides
  const url = () => scenario.daemon.addresses.http
  const scenario = {
    simulator,
    config,
    configPath,
    admin,
    credentials,
    logs,
    url,
    shop: createMerchant(url, credentials.apiKey),

    async start({ linked = true } = {}) {
      scenario.daemon = await startDaemon(config, { log, ...dependencies })
      scenario.gateway = scenario.daemon.gateway
      if (linked) await scenario.gateway.waitUntilConnected()
    },

    /** For commands that need exclusive access to the store. `admin` is unusable afterwards. */
    closeAdminStore: () => adminStore[Symbol.asyncDispose](),

    /** Applies `change` with `admin`, and refreshes the daemon's client cache without waiting for its poll. */
    async updateClients(change) {
      const result = await change(admin)
      await scenario.gateway.clients.refresh()
      return result
    },

    async addMerchant(name, settings) {
      return createMerchant(url, (await scenario.updateClients(() => admin.add(name, settings))).apiKey)
    },

    /** Resolves to the stored operation once it matches `expected`, a state or a predicate. */
    async waitForState(operation, expected) {
      const isExpected = typeof expected === 'string' ? ({ state }) => state === expected : expected
      const { gateway } = scenario
      const stored = await gateway.store.queries.findById(getOperationId(operation))
      const reached = await gateway.operations.waitUntil(
        stored,
        isExpected,
        gateway.clock.monotonicMs() + 30_000,
      )
      if (!isExpected(reached))
        throw new Error(
          `timed out waiting for ${expected}: state=${reached.state}, reversal=${JSON.stringify(reached.reversal)}`,
        )
      return reached
    },

    /** Resolves to the next operation stored as EN_VUELO. Call it before sending the request. */
    async waitForReservation() {
      for (;;) {
        const [operation] = await once(scenario.gateway.events, 'changed')
        if (operation.state === 'EN_VUELO') return operation
      }
    },

    /** Delays the simulator's handling of `mtis` until the returned function is called. */
    holdRequests(...mtis) {
      const { promise, resolve } = Promise.withResolvers()
      simulator.script(({ mti }) => (mtis.includes(mti) ? promise : undefined))
      return () => resolve(undefined)
    },
  }
  await scenario.start(options)
  t.teardown(() => scenario.daemon.stop())
  return scenario
}
