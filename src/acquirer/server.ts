import type { PaymentService } from '../gateway/payment-service.ts'
import { isResponse } from '../iso/mti.ts'
import type { SendResponse } from '../iso/transport/framed-connection.ts'
import { type Listener, type ListenOptions, listen } from '../iso/transport/server.ts'
import { ListenerSecurity, type SendSigned } from '../payment-security/listener-security.ts'
import type { SecurityServices } from '../payment-security/services.ts'
import { withContext, withRateLimit } from '../runtime/logger.ts'
import { AcquirerMessageHandler, type HandlerSettings } from './message-handler.ts'
import { ResponseSender } from './response-sender.ts'

export type AcquirerSettings = HandlerSettings &
  Pick<ListenOptions, 'address' | 'wire' | 'tls' | 'allow' | 'limits'> & {
    /** Equal for two configurations if open connections can remain: the same client, wire format and access rules. */
    readonly connectionSignature?: string
  }

export type ListenerDependencies = Pick<ListenOptions, 'network' | 'log'> & { security?: SecurityServices }

/** Starts one client's raw ISO listener. */
export function startAcquirerServer(
  payments: PaymentService,
  settings: AcquirerSettings,
  dependencies: ListenerDependencies,
): Promise<Listener> {
  return listen(buildListenOptions(payments, settings, dependencies))
}

export function buildListenOptions(
  payments: PaymentService,
  settings: AcquirerSettings,
  { network, log: daemonLog, security: services }: ListenerDependencies,
): ListenOptions {
  const { profile } = settings
  const log = withContext(daemonLog, { client: settings.client })
  const rateLimitedLog = withRateLimit(log, payments.clock)
  const handler = new AcquirerMessageHandler(payments, settings, log)
  const sender = new ResponseSender(profile, rateLimitedLog)
  const security =
    settings.security && services && new ListenerSecurity(settings.security, settings.client, services)
  const bindSigned =
    (sendResponse: SendResponse): SendSigned =>
    (response, signResponse) =>
      sender.sendSigned(sendResponse, response, signResponse)
  return {
    ...settings,
    network,
    log,
    clock: payments.clock,
    async onMessage(message, sendResponse, { arrivedAtMs }, bytes) {
      if (isResponse(message.mti)) return
      if (security)
        return security.handleMessage(
          message,
          bytes,
          (request) => handler.handleMessage(request, arrivedAtMs),
          bindSigned(sendResponse),
        )
      const response = await handler.handleMessage(message, arrivedAtMs)
      if (response !== undefined) sender.send(sendResponse, response)
    },
    onUndecodable(error, _, sendResponse) {
      const response = handler.rejectUndecodable(error)
      if (response === undefined) return
      return security && error.partial
        ? security.sendRejection(response, error.partial, bindSigned(sendResponse))
        : sender.send(sendResponse, response)
    },
  }
}
