import type { components } from './schema';

type Schemas = components['schemas'];

export type Answer = Schemas['Answer'];
export type Ask = Schemas['Ask'];
export type Attachment = Schemas['Attachment'];
export type Diff = Schemas['Diff'];
export type FileDiff = Schemas['FileDiff'];
export type Computer = Schemas['Computer'];
export type Conversation = Schemas['Conversation'];
export type Device = Schemas['Device'];
export type Entry = Schemas['Entry'];
export type Environment = Schemas['Environment'];
export type Level = Schemas['Level'];
export type Mode = Schemas['Mode'];
export type Model = Schemas['Model'];
export type Network = Schemas['Network'];
export type OpenRequest = Schemas['OpenRequest'];
export type Secret = Schemas['Secret'];
export type Spent = Schemas['Spent'];
export type Traffic = Schemas['Traffic'];

export type EntryOf<Type extends Entry['type']> = Extract<Entry, { type: Type }>;
