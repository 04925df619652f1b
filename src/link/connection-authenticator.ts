import type { Message } from '../iso/message.ts'
import { isResponse } from '../iso/mti.ts'
import type { SendResponse } from '../iso/transport/framed-connection.ts'
import type { LinkSecurity, UnauthenticatedMessage } from './link-security.ts'

interface ConnectionAuthenticatorOptions {
  readonly security: LinkSecurity
  /** Receives each authentic message other than a key change. `sendResponse` adds the MAC. */
  onMessage(message: Message, bytes: Buffer, sendResponse: SendResponse): void
  /** A message that `onMessage` does not receive. */
  onConsumedMessage(): void
  onError(event: string, reason: string): void
  hasBackpressure(): boolean
}

/** Verifies and adds the MACs of one connection's messages, and responds to the host's key changes. */
export class ConnectionAuthenticator {
  readonly #options: ConnectionAuthenticatorOptions

  constructor(options: ConnectionAuthenticatorOptions) {
    this.#options = options
  }

  verifyMessage(message: Message, bytes: Buffer, sendResponse: SendResponse): unknown {
    const { security } = this.#options
    const handleResult = (verified: Message | UnauthenticatedMessage): unknown =>
      this.#handleVerification(verified, bytes, sendResponse)
    return security.requiresMac(message.mti)
      ? security.verifyMessage(message, bytes).then(handleResult)
      : handleResult(message)
  }

  sendWithMac(message: Message, send: SendResponse): void {
    const { security, onError } = this.#options
    if (!security.requiresMac(message.mti)) send(message)
    else
      security
        .signMessage(message)
        .then(send)
        .catch(() =>
          onError('message to the issuer not sent', `the MAC of an ${message.mti} could not be generated`),
        )
  }

  /** A message with a wrong MAC has no effect: a request is rejected, and a response leaves its request pending. */
  #handleVerification(
    verified: Message | UnauthenticatedMessage,
    bytes: Buffer,
    sendResponse: SendResponse,
  ): unknown {
    const { security, onMessage, onConsumedMessage, onError, hasBackpressure } = this.#options
    if ('problem' in verified) {
      const { problem, rejection } = verified
      onConsumedMessage()
      // Both directions share a key, so a signed rejection could be sent back as the host's decline of a payment.
      if (rejection && !hasBackpressure()) sendResponse(rejection)
      return onError('unauthenticated message from the issuer ignored', `${problem}; check \`mac\``)
    }
    const sendSigned: SendResponse = (response) => this.sendWithMac(response, sendResponse)
    const keyChange = isResponse(verified.mti) ? undefined : security.handleKeyChange(verified)
    if (keyChange === undefined) return onMessage(verified, bytes, sendSigned)
    onConsumedMessage()
    return keyChange.then(sendSigned)
  }
}
