import type { Message } from '../iso/message.ts'

/** Why a message could not be given its MAC or its PIN block. */
export type ProtectionFailure = 'security_module_unavailable' | 'invalid_pin_block' | 'pin_rate_limited'

export interface UnauthenticatedMessage {
  readonly problem: string
  /** The response to a request with a wrong or missing MAC. It is sent without one. */
  readonly rejection?: Message | undefined
}

/** MACs and key changes, for a link whose issuer has them. */
export interface LinkSecurity {
  /** Why no MAC can be generated now. */
  findOutage(): string | undefined
  requiresMac(mti: string): boolean
  /** Rejects if the security module or the key is unavailable. */
  signMessage(message: Message): Promise<Message>
  /** Resolves to `message` without its MAC, or to the reason why it must have no effect. Never rejects. */
  verifyMessage(message: Message, bytes: Buffer): Promise<Message | UnauthenticatedMessage>
  /** The response to `request`, if that is a key change. Never rejects. */
  handleKeyChange(request: Message): Promise<Message> | undefined
}
