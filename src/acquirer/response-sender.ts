import { EncodeError } from '../iso/errors.ts'
import type { Message } from '../iso/message.ts'
import type { SendResponse } from '../iso/transport/framed-connection.ts'
import type { SignResponse } from '../payment-security/listener-security.ts'
import type { ListenerProfile } from '../profiles/listener-profile.ts'
import { omitField } from '../profiles/security-fields.ts'
import type { Logger } from '../runtime/logger.ts'

/** An approval must reach the acquirer even if the issuer added a field that the listener's dialect cannot carry. */
export class ResponseSender {
  readonly #profile: ListenerProfile
  readonly #log: Logger

  constructor(profile: ListenerProfile, log: Logger) {
    this.#profile = profile
    this.#log = log
  }

  send(sendResponse: SendResponse, response: Message): void {
    for (let message = this.#profile.transformResponse(response); ;) {
      try {
        sendResponse(message)
        return
      } catch (error) {
        message = this.#omitUnencodableField(message, error)
      }
    }
  }

  async sendSigned(sendResponse: SendResponse, response: Message, signResponse: SignResponse): Promise<void> {
    for (let message = this.#profile.transformResponse(response); ;) {
      try {
        sendResponse(await signResponse(message))
        return
      } catch (error) {
        message = this.#omitUnencodableField(message, error)
      }
    }
  }

  /** Rethrows `error` unless it names an optional field of `response`. */
  #omitUnencodableField(response: Message, error: unknown): Message {
    const field = error instanceof EncodeError ? error.field : undefined
    if (
      field === undefined ||
      !(field in response.fields) ||
      this.#profile.requiredResponseFields.includes(field)
    )
      throw error
    this.#log.warn({ problem: (error as Error).message }, "field omitted from an acquirer's response")
    return omitField(response, field)
  }
}
