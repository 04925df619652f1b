import { EventEmitter, once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { systemNetwork } from '../../src/runtime/network.ts'
import { pan, startScenario } from '../support/scenario.ts'

export const cardFields = { 2: pan, 3: '000000', 4: '000000125000', 14: '2812', 49: '928' }

export const buildErrorPattern = (status, codigo) => ({ status, body: { status, codigo } })
export const incompatible = buildErrorPattern(409, 'ESTADO_INCOMPATIBLE')
export const exceeded = buildErrorPattern(409, 'MONTO_EXCEDIDO')
export const notFound = buildErrorPattern(404, 'NO_ENCONTRADA')
export const suspended = buildErrorPattern(403, 'CLIENTE_SUSPENDIDO')
export const approved = { status: 200, body: { estado: /^APROBADA$/ } }

export const getFuzzOptions = (defaultRunCount) => ({
  numRuns: Number(process.env.FUZZ_RUNS ?? defaultRunCount),
  seed: Number(process.env.SEED ?? 8583),
})

/** Adds `disconnectLink`, which takes the issuer link down and returns a function that restores it. */
export async function startInterruptibleScenario(t, options = {}) {
  const sockets = []
  let linkRestored = Promise.resolve()
  async function connect(address, settings) {
    await Promise.race([linkRestored, once(settings.signal, 'abort')])
    sockets.push(await systemNetwork.connect(address, settings))
    return sockets.at(-1)
  }
  const scenario = await startScenario(t, {
    ...options,
    dependencies: { ...options.dependencies, network: { ...systemNetwork, connect } },
  })
  scenario.disconnectLink = async () => {
    const [restoration, down] = [Promise.withResolvers(), Promise.withResolvers()]
    const { link } = scenario.gateway.issuers[0]
    linkRestored = restoration.promise
    link.onChange(() => link.isUp || down.resolve())
    for (const socket of sockets.splice(0)) socket.destroy()
    await down.promise
    return () => {
      restoration.resolve()
      return scenario.gateway.waitUntilConnected()
    }
  }
  return scenario
}

/** An HTTP server on loopback that records each request, and then lets `handle` respond. */
export async function startEndpoint(t, handle = (response) => response.end()) {
  const requests = []
  const arrivals = new EventEmitter()
  const server = createServer(async (request, response) => {
    const { url, method, headers } = request
    const received = { url, method, headers, body: await text(request), atMs: performance.now() }
    requests.push(received)
    handle(response, received, requests.length)
    arrivals.emit('request')
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => {
    server.close()
    server.closeAllConnections()
  })
  return {
    server,
    requests,
    url: `http://127.0.0.1:${server.address().port}`,
    async receives(count) {
      while (requests.length < count) await once(arrivals, 'request')
      return requests.slice(0, count)
    },
  }
}

/** Counts the authorization, financial and reversal messages that the simulator has received. */
export const countSentRequests = (simulator) =>
  simulator.messages().filter(({ mti }) => /^0[124]/.test(mti)).length
