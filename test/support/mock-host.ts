import { loadDialect } from '../../src/iso/dialect/dialect.ts'
import { replyTo } from '../../src/iso/message.ts'
import { isResponse } from '../../src/iso/mti.ts'
import { defaultFraming } from '../../src/iso/transport/framing.ts'
import { listen } from '../../src/iso/transport/server.ts'
import { systemClock } from '../../src/runtime/clock.ts'
import { silentLogger } from '../../src/runtime/logger.ts'
import { systemNetwork } from '../../src/runtime/network.ts'

/** A host that approves every request, and can send its own. */
export async function startMockHost(t) {
  const host = { requestMtis: [] }
  const listener = await listen({
    network: systemNetwork,
    clock: systemClock,
    log: silentLogger,
    address: { host: '127.0.0.1', port: 0 },
    wire: { dialect: loadDialect('iso87-ascii'), framing: defaultFraming },
    onMessage(message, sendResponse, connection) {
      host.connection = connection
      if (isResponse(message.mti)) return host.response.resolve(message)
      host.requestMtis.push(message.mti)
      sendResponse(replyTo(message, { 39: '00' }))
    },
    onUndecodable() {},
  })
  t.teardown(() => listener.destroy())
  const sendRequest = (mti, fields) => {
    host.response = Promise.withResolvers()
    host.connection.send({ mti, fields: { 7: '0107120000', ...fields } })
    return host.response.promise
  }
  return Object.assign(host, { port: listener.address.port, sendRequest })
}
