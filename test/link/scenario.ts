import { loadDialect } from '../../src/iso/dialect/dialect.ts'
import { replyTo, transmissionTime } from '../../src/iso/message.ts'
import { isResponse } from '../../src/iso/mti.ts'
import { defaultFraming } from '../../src/iso/transport/framing.ts'
import { listen } from '../../src/iso/transport/server.ts'
import { HostLink } from '../../src/link/host-link.ts'
import { linkDefaults } from '../../src/link/settings.ts'
import { silentLogger } from '../../src/runtime/logger.ts'
import { systemNetwork } from '../../src/runtime/network.ts'
import { ManualClock } from '../support/manual-clock.ts'
import { createRecordingLog } from '../support/recording-log.ts'
import { waitUntil } from '../support/wait-until.ts'

export const wire = { dialect: loadDialect('iso87-ascii'), framing: defaultFraming }

export const formatStan = (stan) => String(stan).padStart(6, '0')

const defaultPan = '4111111111111111'

export const truncatePan = (pan) => ({ bin: pan.slice(0, 6), last4: pan.slice(-4) })

export const buildRequest = (stan, mti = '0100', pan = defaultPan) => ({
  mti,
  fields: { 2: pan, 7: '1020180000', 11: formatStan(stan), 37: `629300${formatStan(stan)}` },
})

/** A host that responds to 0800s with only DE7, DE11 and DE39. The test responds to other requests. */
export async function startHost(t, options = {}) {
  const host = {
    isUnresponsive: false,
    networkCode: '00',
    received: [],
    connections: new Set(),
    listRequests: () => host.received.filter(({ message }) => message.mti[1] !== '8'),
    listNetworkRequests: (code) =>
      host.received.filter(({ message }) => message.mti === '0800' && message.fields[70] === code),
    async waitForRequest(stan) {
      const findRequest = () =>
        host.listRequests().find(({ message }) => message.fields[11] === formatStan(stan))
      return waitUntil('the host receives the request', findRequest)
    },
  }
  const listener = await listen({
    network: systemNetwork,
    clock: new ManualClock(),
    log: silentLogger,
    address: { host: '127.0.0.1', port: 0 },
    wire,
    onMessage(message, sendResponse, connection) {
      const respond = (fields = {}) => sendResponse(replyTo(message, { 39: '00', ...fields }))
      host.received.push({ message, connection, sendResponse, respond })
      host.connections.add(connection)
      if (message.mti[1] !== '8' || isResponse(message.mti) || host.isUnresponsive) return
      sendResponse({
        mti: '0810',
        fields: { 7: message.fields[7], 11: message.fields[11], 39: host.networkCode },
      })
    },
    ...options,
  })
  t.teardown(() => listener.destroy())
  return Object.assign(host, { address: listener.address, stop: listener.destroy })
}

function createNetworkManagement(codes = { signOn: '001', signOff: '002', echo: '301' }) {
  return {
    buildRequest: (type, { stan, transmissionTime }) => ({
      mti: '0800',
      fields: { 7: transmissionTime, 11: stan, 70: codes[type] },
    }),
    parseResponse: ({ fields }) => ({ isAccepted: fields[39] === '00', code: fields[39] }),
    respondToHost(request) {
      if (request.mti !== '0800') return {}
      const type = Object.keys(codes).find((name) => codes[name] === request.fields[70])
      return { type, response: replyTo(request, { 39: type ? '00' : '40' }) }
    },
  }
}

export function startLink(t, hosts, settings = {}, network = systemNetwork) {
  const clock = new ManualClock()
  const log = createRecordingLog()
  const store = { isDown: false, lastStan: 900_000 }
  const unmatched = []
  const changes = []
  const addresses = hosts.map(({ address }) => address)
  const networkManagement = createNetworkManagement(settings.networkCodes)
  const link = new HostLink(
    { ...linkDefaults, name: 'main', addresses, wire, networkManagement, connections: 1, ...settings },
    {
      clock,
      network,
      log,
      onUnmatchedResponse: (response) => unmatched.push(response),
      async allocateMessageId() {
        if (store.isDown) throw new Error('the store is down')
        return { stan: formatStan(++store.lastStan), transmissionTime: transmissionTime(clock.nowMs()) }
      },
    },
  )
  link.onChange(({ address, circuit }) => changes.push(`${address ? 'up' : 'down'} ${circuit}`))
  link.start()
  t.teardown(() => Promise.all([link.stop(), clock.advanceWithIo(2000)]))
  const send = (message, timeoutMs = 2500) =>
    link.send(link.prepare(message), {
      deadlineAtMs: clock.monotonicMs() + timeoutMs,
      paymentCard: message.mti >= '0400' ? undefined : truncatePan(message.fields[2]),
    })
  const findOutage = () => link.findOutage(truncatePan(defaultPan), clock.monotonicMs())
  return { link, clock, log, store, unmatched, changes, send, findOutage }
}

export async function startSignedOn(t, settings = {}, network = systemNetwork) {
  const host = await startHost(t)
  const scenario = startLink(t, [host], settings, network)
  await waitUntil(
    'every connection is signed on',
    () => scenario.link.getStatus().signedOn === scenario.link.getStatus().configured,
  )
  return { host, ...scenario }
}
