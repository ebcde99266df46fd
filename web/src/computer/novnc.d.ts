// What the app uses of noVNC, which comes without types.
declare module '@novnc/novnc' {
  export default class RFB extends EventTarget {
    constructor(target: HTMLElement, url: string);
    background: string;
    clipViewport: boolean;
    dragViewport: boolean;
    focusOnClick: boolean;
    scaleViewport: boolean;
    disconnect(): void;
    focus(): void;
    /** Without `isDown`, it presses and releases. */
    sendKey(keysym: number, code: string | null, isDown?: boolean): void;
  }
}
