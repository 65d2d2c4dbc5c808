<!-- A second servicer: a 140 kg base with two 6-joint arms. See docs/servicers.md. -->
<mujoco model="six_joint">
  <compiler angle="radian"/>

  <custom>
    <numeric name="standoff" data="1.15"/>
    <numeric name="stowed" data="0 0.5 -2.1 -0.75 0 0  0 0.5 -2.1 -0.75 0 0"/>
  </custom>

  <asset>
    <model name="arm" file="arm.xml"/>
  </asset>

  <default>
    <default class="jet">
      <general dyntype="filterexact" dynprm="0.05"/>
    </default>
  </default>

  <worldbody>
    <light type="directional" dir="0.3 0.5 -1" castshadow="false"/>
    <body name="base">
      <freejoint/>
      <geom type="box" size="0.35 0.35 0.3" mass="140" rgba="0.7 0.7 0.75 1"/>
      <geom type="capsule" size="0.04" fromto="0.35 0.35 0 0.62 0.42 0" mass="1"/>
      <geom type="capsule" size="0.04" fromto="0.35 -0.35 0 0.62 -0.42 0" mass="1"/>
      <site name="centre"/>
      <frame pos="0.62 0.42 0" xyaxes="-1 1 0 0 0 1">
        <attach model="arm" body="mount" prefix="left_"/>
      </frame>
      <frame pos="0.62 -0.42 0" xyaxes="-1 -1 0 0 0 -1">
        <attach model="arm" body="mount" prefix="right_"/>
      </frame>
    </body>
  </worldbody>

  <actuator>
    <general name="thrust_x" class="jet" site="centre" gear="1 0 0 0 0 0" ctrlrange="-10 10"/>
    <general name="thrust_y" class="jet" site="centre" gear="0 1 0 0 0 0" ctrlrange="-10 10"/>
    <general name="thrust_z" class="jet" site="centre" gear="0 0 1 0 0 0" ctrlrange="-10 10"/>
    <general name="wheel_x" class="jet" site="centre" gear="0 0 0 1 0 0" ctrlrange="-4 4"/>
    <general name="wheel_y" class="jet" site="centre" gear="0 0 0 0 1 0" ctrlrange="-4 4"/>
    <general name="wheel_z" class="jet" site="centre" gear="0 0 0 0 0 1" ctrlrange="-4 4"/>
  </actuator>
</mujoco>
