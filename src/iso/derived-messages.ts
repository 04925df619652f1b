import type { Fields, Message } from './message.ts'

/** A message with the form that it was derived from. The source is private, so a changed copy does not have it. */
class DerivedMessage<Source> implements Message {
  readonly mti: string
  readonly fields: Readonly<Fields>
  readonly #source: Source

  constructor({ mti, fields }: Message, source: Source) {
    this.mti = mti
    this.fields = fields
    this.#source = source
  }

  get source(): Source {
    return this.#source
  }
}

/** Its source is the bytes, from the MTI on, that were encoded to compute its MAC. It is framed from them. */
export class SignedMessage extends DerivedMessage<Buffer> {}

/** It lacks its MAC, which has been verified. Its source is the message as received. */
export class VerifiedMessage extends DerivedMessage<Message> {}
